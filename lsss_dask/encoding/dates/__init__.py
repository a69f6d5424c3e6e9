"""Dates and times, typed or written in any ordinary way, as calendar features."""
