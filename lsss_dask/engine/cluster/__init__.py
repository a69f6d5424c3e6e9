"""Running on a Dask cluster: reaching it, checking it, and watching a job from its scheduler."""
