"""Writing bundles, and keeping their versions and tables."""
