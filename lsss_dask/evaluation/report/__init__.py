"""What is said and shown about an evaluation."""
