"""One file or store, written by many tasks. Start at `destination`."""
