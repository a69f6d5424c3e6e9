"""The job that stores table files as one Zarr group."""
