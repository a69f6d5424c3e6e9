"""Zarr arrays that never read a lost or damaged chunk as data."""
