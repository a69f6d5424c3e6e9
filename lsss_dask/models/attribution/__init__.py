"""Predictions split among the columns that made them. Start at `model_parts`."""
