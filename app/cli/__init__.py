"""The `spotcast` program: one file for each command."""
