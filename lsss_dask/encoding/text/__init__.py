"""Free text, names and codes as numbers, by hashing: no word is ever stored."""
