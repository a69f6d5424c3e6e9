"""What the report of a clipping shows."""
