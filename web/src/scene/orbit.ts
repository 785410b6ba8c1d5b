/** The camera: turned by hand or by key, and flown to what is selected. */

import { type Box3, MathUtils, PerspectiveCamera, Sphere, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

const FLIGHT_MS = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 280;
/** In metres: a small element is shown with some of its surroundings. */
const LEAST_RADIUS = 6;
const UP = new Vector3(0, 0, 1);

export class Orbit {
  readonly camera = new PerspectiveCamera(32);
  private readonly controls;
  private flight = 0;

  constructor(whole: Box3, element: HTMLElement, moved: () => void) {
    const extent = whole.getBoundingSphere(new Sphere());
    this.camera.up.copy(UP);
    this.camera.position.set(0.75, -1, 0.62);
    this.controls = Object.assign(new OrbitControls(this.camera, element), { zoomToCursor: true });
    this.controls.addEventListener("start", () => cancelAnimationFrame(this.flight));
    this.controls.addEventListener("change", () => {
      // Depth is scarce, so it is spent on where the model is.
      const away = this.camera.position.distanceTo(extent.center);
      this.camera.near = Math.max(this.controls.getDistance() / 100, away - 2 * extent.radius, 0.01);
      this.camera.near = Math.min(this.camera.near, this.controls.getDistance() / 4);
      this.camera.far = 2 * (away + extent.radius + this.controls.getDistance());
      this.camera.updateProjectionMatrix();
      moved();
    });
  }

  resize(width: number, height: number): void {
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
  }

  frame(box: Box3, milliseconds = FLIGHT_MS): void {
    if (box.isEmpty()) return;
    const { camera, controls } = this;
    const { center, radius } = box.getBoundingSphere(new Sphere());
    const opening = Math.tan(MathUtils.degToRad(camera.fov / 2)) * Math.min(1, camera.aspect);
    const offset = camera.position.clone().sub(controls.target);
    const end = offset.setLength((1.05 * Math.max(radius, LEAST_RADIUS)) / opening).add(center);
    const [position, target, begun] = [camera.position.clone(), controls.target.clone(), performance.now()];
    const fly = () => {
      const share = milliseconds ? MathUtils.smoothstep(performance.now() - begun, 0, milliseconds) : 1;
      camera.position.lerpVectors(position, end, share);
      controls.target.lerpVectors(target, center, share);
      controls.update();
      if (share < 1) this.flight = requestAnimationFrame(fly);
    };
    cancelAnimationFrame(this.flight);
    fly();
  }

  nudge(right: number, up: number): void {
    this.controls.rotateLeft(0.15 * right);
    this.controls.rotateUp(0.1 * up);
  }

  zoom(steps: number): void {
    this.controls.dollyIn(0.8 ** steps);
  }

  dispose(): void {
    cancelAnimationFrame(this.flight);
    this.controls.dispose();
  }
}
