"""The job that checks a model against later labels. Start at `evaluate`, then `blocks`."""
