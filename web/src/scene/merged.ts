/** All elements as one mesh, so that a model of any number of them is one draw call. */

import { Box3, BufferAttribute, BufferGeometry, Vector3 } from "three";

export interface SceneArrays {
  vertices: Float32Array;
  faces: Int32Array;
  vertex_starts: Int32Array;
  face_starts: Int32Array;
  /** Each row's shape, or -1. */
  shapes: Int32Array;
  /** Each row's matrix of 3 by 4. */
  placements: Float32Array;
}

export class Merged {
  readonly boxes: Box3[] = [];
  private readonly position: BufferAttribute;
  private readonly row: BufferAttribute;
  private readonly firstVertex: number[] = [];

  constructor(private readonly arrays: SceneArrays) {
    const { vertices, vertex_starts, shapes, placements } = arrays;
    const total = shapes.reduce((sum, shape) => sum + size(vertex_starts, shape), 0);
    const [positions, rows] = [new Float32Array(3 * total), new Float32Array(total)];
    let next = 0;
    shapes.forEach((shape, row) => {
      const m = placements.subarray(12 * row);
      const count = size(vertex_starts, shape);
      for (let vertex = 0; vertex < count; vertex++) {
        const from = 3 * (vertex_starts[shape]! + vertex);
        for (let axis = 0; axis < 3; axis++) {
          const at = 4 * axis;
          positions[3 * (next + vertex) + axis] =
            m[at]! * vertices[from]! +
            m[at + 1]! * vertices[from + 1]! +
            m[at + 2]! * vertices[from + 2]! +
            m[at + 3]!;
        }
      }
      rows.fill(row, next, next + count);
      this.boxes.push(new Box3().setFromArray(positions.subarray(3 * next, 3 * (next + count))));
      this.firstVertex.push(next);
      next += count;
    });
    [this.position, this.row] = [new BufferAttribute(positions, 3), new BufferAttribute(rows, 1)];
  }

  /** A geometry that can hold any of the rows, and draws none yet. All of them share their vertices. */
  geometry(): BufferGeometry {
    const { shapes, face_starts } = this.arrays;
    const corners = 3 * shapes.reduce((sum, shape) => sum + size(face_starts, shape), 0);
    const geometry = new BufferGeometry()
      .setAttribute("position", this.position)
      .setAttribute("row", this.row);
    geometry.setIndex(new BufferAttribute(new Uint32Array(corners), 1)).setDrawRange(0, 0);
    return geometry;
  }

  /** Have a geometry draw just these rows. */
  fill(geometry: BufferGeometry, rows: number[]): void {
    const { shapes, faces, face_starts } = this.arrays;
    const index = geometry.index!;
    let next = 0;
    for (const row of rows) {
      const [shape, first] = [shapes[row]!, this.firstVertex[row]!];
      if (shape < 0) continue;
      for (let corner = 3 * face_starts[shape]!; corner < 3 * face_starts[shape + 1]!; corner++) {
        index.array[next++] = first + faces[corner]!;
      }
    }
    geometry.setDrawRange(0, next);
    if (!next) return;
    index.addUpdateRange(0, next);
    index.needsUpdate = true;
  }

  /** The box around these rows. With `trimmed`, a stray few far from the rest are left out. */
  bounds(rows: number[], trimmed = false): Box3 {
    let boxes = rows.map((row) => this.boxes[row]!).filter((box) => !box.isEmpty());
    if (trimmed && boxes.length > 20) {
      const centres = boxes.map((box) => box.getCenter(new Vector3()));
      const [x, y, z] = (["x", "y", "z"] as const).map((axis) =>
        quantile(
          centres.map((at) => at[axis]),
          0.5,
        ),
      );
      const distances = centres.map((centre) => centre.distanceTo({ x: x!, y: y!, z: z! }));
      const reach = 3 * quantile(distances, 0.9);
      boxes = boxes.filter((_, index) => distances[index]! <= reach);
    }
    return boxes.reduce((whole, box) => whole.union(box), new Box3());
  }
}

function size(starts: Int32Array, shape: number): number {
  return shape < 0 ? 0 : starts[shape + 1]! - starts[shape]!;
}

function quantile(values: number[], share: number): number {
  return Float64Array.from(values).sort()[Math.floor(share * values.length)]!;
}
