"""Measures of a shape that stay the same when it is moved, turned about z or mirrored."""

import numpy as np
import pandas as pd

from typolith.bim import frames, measures_faces, measures_mesh, measures_views
from typolith.bim.batches import in_batches
from typolith.bim.meshes import Meshes

SIZES = ["length", "width", "height", "volume", "bottom_area"]
Columns = dict[str, np.ndarray]


def raw(meshes: Meshes, shapes: range) -> tuple[np.ndarray, ...]:
    frame = np.zeros((len(shapes), frames.FRAME_COLUMNS))
    mesh = np.zeros((len(shapes), measures_mesh.SURVEY_COLUMNS))
    tally = np.zeros((len(shapes), measures_faces.TALLY_COLUMNS))
    views = np.zeros(
        (len(shapes), 3, measures_views.LAYERS, measures_views.RAYS, measures_views.RAYS), np.float32
    )
    for row, shape in enumerate(shapes):
        vertices, faces = meshes[shape]
        if len(faces):
            points, faces = frames.in_main_frame(vertices, faces, frame[row])
            normals = measures_mesh.survey(points, faces, mesh[row])
            measures_faces.tally(points, faces, normals, frame[row, frames.HEIGHT], tally[row])
            measures_views.scan(
                points, faces, normals, frame[row, frames.LENGTH : frames.HEIGHT + 1], views[row]
            )
    return frame, mesh, tally, views


def shape_measures(meshes: Meshes) -> pd.DataFrame:
    """One row per shape: the raw `SIZES` in metres, then measures scaled for learning. NaN if it is empty."""
    frame, mesh, tally = map(
        np.concatenate, zip(*in_batches(lambda r: raw(meshes, r)[:3], len(meshes)), strict=True)
    )
    sides, area = frame[:, frames.LENGTH : frames.HEIGHT + 1], mesh[:, measures_mesh.AREA] + 1e-12
    volume = mesh[:, measures_mesh.VOLUME]
    table = dict(zip(SIZES, [*sides.T, volume, tally[:, measures_faces.BOTTOM]], strict=True))
    table |= {f"log_{name}": np.log(table[name] + 1e-3) for name in SIZES}
    table["fill"] = volume / (sides + 1e-4).prod(axis=1)
    table |= {f"slope_{i}": tally[:, measures_faces.SLOPE + i] / area for i in range(7)}
    return pd.DataFrame(table).where(pd.Series(np.diff(meshes.face_starts) > 0), axis=0)
