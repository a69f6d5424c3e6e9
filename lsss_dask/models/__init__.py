"""Fitting and calling models: users' own, the scorers, and the tree kernel."""
