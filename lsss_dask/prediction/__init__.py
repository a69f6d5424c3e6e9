"""The job that writes a model's predictions for new data of any size."""
