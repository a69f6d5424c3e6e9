"""`fit` with no target: a model for every site, and one for a new site. Start at `graph`."""
