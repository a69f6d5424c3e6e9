"""`fit` with an earlier model in place of its sources, whose rows are not read."""
