"""The job that fits a model of the target. Start at `fit`, then `graph`."""
