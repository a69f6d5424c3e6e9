"""Nonconformity scores, their summaries, p-values and selection rules: pure array maths."""
