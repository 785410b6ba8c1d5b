"""Splits, learners, calibration and the model file. Knows no IFC and no GIS."""
