"""Whatever the user passed, opened as data sets. Start at `inputs`."""
