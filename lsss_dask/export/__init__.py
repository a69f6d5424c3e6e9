"""A result's kept rows, given back with their original columns. Start at `exportable`."""
