"""The target's own rows in a source."""
