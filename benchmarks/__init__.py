"""Peers and baselines that spotcast is measured against. Not part of the installed package."""
