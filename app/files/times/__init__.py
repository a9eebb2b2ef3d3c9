"""Reading a table's times, and finding their clock."""
