"""One module per command. Each imports its heavy dependencies when it runs, so `--help` is quick."""
