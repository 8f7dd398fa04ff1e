"""The run's append-only record. Everything else about a run is derived from it (see docs/journal.md)."""

from evoforge.journal.reader import journal_lines, parse_events
from evoforge.journal.writer import FILE_NAME, FORMAT, Event, Journal

__all__ = ["FILE_NAME", "FORMAT", "Event", "Journal", "journal_lines", "parse_events"]
