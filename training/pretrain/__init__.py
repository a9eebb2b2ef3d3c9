"""The recipe and the data of the bundled models."""
