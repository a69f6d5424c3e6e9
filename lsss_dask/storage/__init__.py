"""The only code that knows Zarr and file formats."""
