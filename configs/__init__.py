"""Hydra groups and experiments, shipped as `evoforge.configs`."""
