"""One file, store or folder, written by many tasks. Start at `destination`."""
