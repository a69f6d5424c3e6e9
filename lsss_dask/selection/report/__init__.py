"""What the report of a selection shows."""
