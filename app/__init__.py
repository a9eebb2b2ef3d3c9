"""All that faces outward: the service, the command line and the file readers."""
