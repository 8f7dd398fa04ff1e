"""From a template to a file. Every value is escaped, and the page's policy lets it load nothing and run one script."""

from __future__ import annotations

import base64
import hashlib
import io
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from evoforge.errors import UsageError
from evoforge.results.axes import score_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HOME = "evoforge.results.report"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def picture(plot: Figure) -> dict[str, str]:
    """A plot as an image's source and description. As an image, SVG is inert."""
    buffer = io.BytesIO()
    plot.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return {"src": source, "alt": plot.get_suptitle()}


def write(page: str, path: str | os.PathLike[str] | None, folder: Path | None) -> Path:
    if path is not None:
        target = Path(path).expanduser()
    elif folder is None:
        raise UsageError("There is no one folder to put the report in. Give a path, such as report.html.")
    else:
        target = folder
    target = target / "report.html" if target.is_dir() else target
    if target.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page. Give a folder, or a path that ends in .html, not {target}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(page, encoding="utf-8", errors="replace")
    return target


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_HOME, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = (files(_HOME).joinpath(name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    checksum = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(score_text=score_text, style=style, script=script, script_checksum=checksum)
    return environment
