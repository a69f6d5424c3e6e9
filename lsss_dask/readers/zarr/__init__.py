"""Zarr stores as inputs, ours and other writers'."""
