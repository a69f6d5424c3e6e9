"""The `lsss-dask` command: parse, call the library, print."""
