"""The set test by itself, on scores that the user already has."""
