"""What is stored, written down apart from the classes that jobs work with."""

FORMAT = 2
