"""A project with tests as a task: its source files are the genome's texts (see docs/repair.md)."""
