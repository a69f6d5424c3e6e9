"""Any table becomes a data set by one path. Start at `table`."""
