"""What evolves: texts, demos and a harness, with their identity and the edits between them."""

from evoforge.genome.edit import Edit, apply_edits, edits_between
from evoforge.genome.genome import Genome, digest
from evoforge.genome.harness import GENES, Harness

__all__ = ["GENES", "Edit", "Genome", "Harness", "apply_edits", "digest", "edits_between"]
