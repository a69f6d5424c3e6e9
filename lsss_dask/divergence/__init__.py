"""Neighbours, the Rényi estimator, clipping and gating: pure array maths."""
