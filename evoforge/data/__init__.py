"""Users' files and tables, as examples split into train, val and test."""

from evoforge.data.example import Example, Splits
from evoforge.data.reader import read_examples
from evoforge.data.settings import DataSettings
from evoforge.data.splits import fingerprint, load_splits, split
from evoforge.data.values import as_text

__all__ = ["DataSettings", "Example", "Splits", "as_text", "fingerprint", "load_splits", "read_examples", "split"]
