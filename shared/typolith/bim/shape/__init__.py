"""One shape by itself: its voxels and its measures."""
