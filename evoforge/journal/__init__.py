"""The run's append-only record. Everything else about a run is derived from it (see docs/journal.md)."""

from evoforge.journal.lock import is_being_written
from evoforge.journal.reader import FILE_NAME, FORMAT, Event, journal_lines, parse_events
from evoforge.journal.writer import Journal

__all__ = ["FILE_NAME", "FORMAT", "Event", "Journal", "is_being_written", "journal_lines", "parse_events"]
