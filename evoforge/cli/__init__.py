"""The `evoforge` command."""
