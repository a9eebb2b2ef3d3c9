"""The bodies and options of requests and answers."""
