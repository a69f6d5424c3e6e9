"""The clipping job, and the gate. Start at `clip`, then `graph`."""
