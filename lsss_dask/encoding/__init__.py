"""The encoder, which turns a table's cells into features. Start at `encoder`."""
