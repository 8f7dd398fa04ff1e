"""An instructions file, such as AGENTS.md, as a task (see docs/improve.md)."""
