/** Draws the model, and only when something has changed. */

import {
  type BufferGeometry,
  type Camera,
  DataTexture,
  DoubleSide,
  Mesh,
  NoBlending,
  PlaneGeometry,
  ShaderMaterial,
  WebGLRenderer,
  WebGLRenderTarget,
} from "three";

import { COLOURS, PALETTE_WIDTH, ROWS } from "./shaders";

/** Drawn larger and scaled down by the browser, which smooths the edges. */
const PIXEL_RATIO = Math.min(2, Math.max(1.5, devicePixelRatio));

export const UNCUT = 1e9;

class Layer {
  readonly target = new WebGLRenderTarget();
  readonly mesh;
  /** Nothing above this height is drawn. */
  readonly cut = { value: UNCUT };
  stale = true;

  constructor(geometry: BufferGeometry) {
    const uniforms = { cut: this.cut };
    this.mesh = unculled(
      geometry,
      new ShaderMaterial({ ...ROWS, uniforms, side: DoubleSide, blending: NoBlending }),
    );
  }
}

export class Painter {
  readonly model: Layer;
  readonly selection: Layer;
  private readonly renderer = new WebGLRenderer({ depth: false });
  readonly canvas = this.renderer.domElement;
  private readonly palette;
  private readonly screen;
  private frame = 0;

  constructor(
    private readonly camera: Camera,
    geometry: () => BufferGeometry,
    rows: number,
  ) {
    [this.model, this.selection] = [new Layer(geometry()), new Layer(geometry())];
    const height = Math.ceil(rows / PALETTE_WIDTH);
    this.palette = new DataTexture(new Uint8Array(4 * PALETTE_WIDTH * height), PALETTE_WIDTH, height);
    const uniforms = {
      model: { value: this.model.target.texture },
      selection: { value: this.selection.target.texture },
      palette: { value: this.palette },
      hasSelection: { value: false },
    };
    this.screen = unculled(new PlaneGeometry(2, 2), new ShaderMaterial({ ...COLOURS, uniforms }));
    this.renderer.setPixelRatio(PIXEL_RATIO);
    this.renderer.setClearColor(0, 0);
    this.canvas.addEventListener("webglcontextrestored", () => this.redraw(this.model, this.selection));
  }

  resize(width: number, height: number): void {
    this.renderer.setSize(width, height);
    for (const { target } of [this.model, this.selection])
      target.setSize(this.canvas.width, this.canvas.height);
    this.redraw(this.model, this.selection);
  }

  /** `colours` are as in #0072B2. Rows that are not `found` fade. */
  paint(colours: string[], found: boolean[] | null): void {
    const bytes = new DataView(this.palette.image.data!.buffer);
    colours.forEach((colour, row) =>
      bytes.setUint32(4 * row, parseInt(colour.slice(1), 16) * 256 + (found?.[row] === false ? 0 : 255)),
    );
    this.palette.needsUpdate = true;
    this.redraw();
  }

  /** Colour the picture again in the next frame, after drawing these layers anew. */
  redraw(...layers: Layer[]): void {
    for (const layer of layers) layer.stale = true;
    this.frame ||= requestAnimationFrame(() => this.draw());
  }

  /** The row at a point of the canvas. The selection is seen through the rest, so it comes first. */
  rowAt(x: number, y: number): number | null {
    const [column, line] = [
      Math.floor(x * PIXEL_RATIO),
      this.canvas.height - 1 - Math.floor(y * PIXEL_RATIO),
    ];
    for (const { target } of [this.selection, this.model]) {
      const pixel = new Uint8Array(4);
      this.renderer.readRenderTargetPixels(target, column, line, 1, 1, pixel);
      const number = pixel[0]! | (pixel[1]! << 8) | (pixel[2]! << 16);
      if (number) return number - 1;
    }
    return null;
  }

  dispose(): void {
    cancelAnimationFrame(this.frame);
    this.renderer.dispose();
    this.renderer.forceContextLoss();
    this.canvas.remove();
  }

  private draw(): void {
    this.frame = 0;
    for (const layer of [this.model, this.selection].filter(({ stale }) => stale)) {
      this.renderer.setRenderTarget(layer.target);
      this.renderer.render(layer.mesh, this.camera);
      layer.stale = false;
    }
    this.screen.material.uniforms.hasSelection!.value = this.selection.mesh.geometry.drawRange.count > 0;
    this.renderer.setRenderTarget(null);
    this.renderer.render(this.screen, this.camera);
  }
}

function unculled(geometry: BufferGeometry, material: ShaderMaterial) {
  return Object.assign(new Mesh(geometry, material), { frustumCulled: false });
}
