"""Wiring: the ways to start a run."""
