"""What commands share: settings as arguments, and printing a result."""

from __future__ import annotations

import json
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="settings (see docs/configuration.md)")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="your own configs (default: ./configs)")


def emit(args: Namespace, data: Any, text: str) -> None:
    """With --json the data and nothing else. Otherwise the text, in which nothing can act on the terminal."""
    if args.json:
        print(json.dumps(data, indent=2, default=str), file=args.stdout)
    else:
        print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")), file=args.stdout)
