"""The job that compares ways of using a source. Start at `compare`, then `graph`."""
