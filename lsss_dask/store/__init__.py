"""What lsss-dask writes: outputs, their journal and checkpoints, and stores of rows."""
