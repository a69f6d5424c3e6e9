"""All that relies on a library's private parts. A test of each fails when the library changes."""
