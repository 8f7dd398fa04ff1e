"""What evolves: texts, demos and a harness, with their identity and the edits between them."""

from evoforge.genome.genome import Genome, digest
from evoforge.genome.harness import Harness

__all__ = ["Genome", "Harness", "digest"]
