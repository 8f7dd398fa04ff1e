"""Draw the picture in the README and docs/results.md, from the example run that filled the most cells."""

from pathlib import Path

from evoforge.results import load_sweep

if __name__ == "__main__":
    root = Path(__file__).resolve().parents[1]
    run = max(load_sweep(root / "archives" / "example").runs.values(), key=lambda run: len(run.elites))
    run.plot_archive().savefig(root / "docs" / "images" / "archive.png", dpi=130)
    print(f"Drew {run.name}.")
