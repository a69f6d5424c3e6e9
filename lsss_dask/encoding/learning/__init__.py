"""Fitting the columns of dates, text and codes to a sample of the rows. Start at `choice`."""
