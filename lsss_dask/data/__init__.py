"""Data sets, their schema, blocks of rows, and how inputs are made to agree."""
