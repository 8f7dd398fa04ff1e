"""`watch`: improve a file each time that it is saved."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterator
from typing import Any

from evoforge.api.blocking import run_blocking
from evoforge.api.improve import Improver
from evoforge.api.proposing import Outcome
from evoforge.errors import BudgetExhausted, UsageError
from evoforge.review.folder import content_id

logger = logging.getLogger(__name__)

_POLL = 0.3  # seconds; a save counts once the file has stayed the same for this long


def watch(
    file: str | os.PathLike[str], data: Any, *, stop: threading.Event | None = None, **options: Any
) -> Iterator[Outcome]:
    """An outcome for each save from now on, until `stop` is set or the budget, which is for all of them, is spent.

    It takes the arguments of `improve`. What an approval or a rollback writes is no save.
    """
    improver = Improver(file, data, several=True, **options)
    return _outcomes(improver, improver.read(), stop or threading.Event())


def _outcomes(improver: Improver, handled: bytes, stop: threading.Event) -> Iterator[Outcome]:
    previous = handled
    while not stop.wait(_POLL):
        try:
            content = improver.read()
        except (UsageError, FileNotFoundError):  # many editors take the file away for a moment
            continue
        settled, previous = content == previous, content
        if not settled or content == handled:
            continue
        handled = content
        try:
            if not _is_our_write(improver, content):
                yield run_blocking(lambda _, saved=content: improver.improve(saved))  # type: ignore[misc]
        except BudgetExhausted as error:
            logger.warning("%s", error)
            return
        except UsageError as error:
            if not improver.proposer.runs:
                raise
            logger.warning("This save was skipped. %s", error)


def _is_our_write(improver: Improver, content: bytes) -> bool:
    reviews = improver.proposer.reviews
    name = reviews.store.name(improver.path)
    written = [swap.after for snapshot in reviews.snapshots() for swap in snapshot.files if swap.path == name]
    return written[-1:] == [content_id(content)]
