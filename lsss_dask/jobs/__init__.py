"""The only code that builds Dask graphs or talks to a cluster."""
