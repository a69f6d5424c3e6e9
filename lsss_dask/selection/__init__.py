"""The selection job. Start at `select`, then `graph`."""
