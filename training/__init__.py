"""Tables in, bundles and scores out."""
