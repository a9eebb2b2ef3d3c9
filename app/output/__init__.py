"""What the commands print and save: tables, charts and files."""
