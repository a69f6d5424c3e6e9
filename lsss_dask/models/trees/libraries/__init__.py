"""Read the trees out of each library's models, without importing a library that is not in use."""
