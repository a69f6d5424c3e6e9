"""What the jobs that have a target share: its inputs, a sample of the sources, their model."""
