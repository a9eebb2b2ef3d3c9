"""Finding a table in a file, and reading its numbers."""
