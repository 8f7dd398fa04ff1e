"""Printing a command's result."""

from __future__ import annotations

import json
import re
from argparse import Namespace
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def emit(args: Namespace, data: Any, text: str) -> None:
    """With --json the data and nothing else. Otherwise the text, in which nothing can act on the terminal."""
    if args.json:
        print(json.dumps(data, indent=2, default=str), file=args.stdout)
    else:
        print(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")), file=args.stdout)
