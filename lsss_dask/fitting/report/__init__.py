"""What is said and shown about a fitted model."""
