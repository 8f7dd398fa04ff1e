"""Hugging Face chat models run in this process. Importing this package imports torch."""

import os

# By default torch's threads spin for milliseconds between operations. When anything else wants a core they then wait
# on each other, and every operation takes a whole time slice. This must be set before torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

from evoforge.models.embedded.model import EmbeddedModel

__all__ = ["EmbeddedModel"]
