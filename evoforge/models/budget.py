"""What a run may spend, what it has spent, and what it has promised to calls in flight."""

from __future__ import annotations

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NoReturn

from evoforge.errors import BudgetExhausted, UsageError
from evoforge.journal import Event, Journal, parse_events
from evoforge.models.protocol import Usage


@dataclass
class Limits:
    """The most that a run may spend. None means no limit."""

    rollouts: int | None = None
    tokens: int | None = None
    usd: float | None = None
    seconds: float | None = None
    iterations: int | None = None

    def __post_init__(self) -> None:
        for unit, limit in vars(self).items():
            if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int | float) or not limit >= 0):
                raise UsageError(f"budget.{unit} is {limit!r}. Give a number of 0 or more, or null for no limit.")


@dataclass(frozen=True)
class Spend:
    """An amount in each unit of the budget. Counts are whole numbers, or `math.inf` for no limit."""

    rollouts: float = 0
    tokens: float = 0
    usd: float = 0.0
    seconds: float = 0.0
    iterations: float = 0


_UNITS = tuple(unit.name for unit in fields(Spend))


@dataclass(frozen=True)
class Reservation:
    """Room held for one call at its worst case. None is a size that cannot be bounded."""

    call: int
    tokens: int | None
    usd: float | None


class Budget:
    """The one account of a run. Use it from one event loop; `limits` may be changed at any time."""

    def __init__(self, limits: Limits, journal: Journal) -> None:
        self.limits = limits
        self._journal = journal
        self._started = time.monotonic()
        self._used: dict[str, float] = dict.fromkeys(_UNITS, 0)
        self._held: dict[str, float] = dict.fromkeys(_UNITS, 0)
        self._by_purpose = defaultdict[tuple[str, str], float](int)
        self._kept = Spend()
        self._calls = 0
        self._in_flight = 0
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()

    def __reduce__(self) -> NoReturn:
        """A copy in another process would spend the same money again."""
        raise TypeError("it calls the run's own models, which only the process that holds the budget may do")

    @property
    def spent(self) -> Spend:
        """What is known to be spent. A call whose usage never came back counts at its reservation."""
        return Spend(*map(self._spent, _UNITS))

    @property
    def left(self) -> Spend:
        """What can still be started, net of what is kept back and of reservations."""
        return Spend(*(max(0, self._room(unit) - self._held[unit]) for unit in _UNITS))

    @property
    def progress(self) -> float:
        """The largest used share of any limit net of what is kept back, from 0 to 1."""
        shares = [0.0]
        for unit in _UNITS:
            allowed, spent = self._allowed(unit), self._spent(unit)
            shares.append(1.0 if self._used_up(unit) else spent / allowed if spent else 0.0)
        return max(shares)

    def spent_on(self, purpose: str) -> Spend:
        """The tokens and dollars of the calls that were made for this purpose."""
        return Spend(tokens=self._by_purpose[purpose, "tokens"], usd=self._by_purpose[purpose, "usd"])

    def restore(self, lines: Sequence[str], iterations: int, seconds: float) -> None:
        """Go on from a journal. What was still in flight counts as spent."""
        self._used["rollouts"] += sum(event["rollouts"] for event in parse_events(lines, "start"))
        for call, purpose, tokens, usd in _charges(parse_events(lines, "reserve", "call")):
            self._calls = max(self._calls, call)
            self._add(purpose, tokens, usd)
        self._used["iterations"] = iterations
        self._started -= seconds

    def keep_back(self, amount: Spend) -> None:
        """Make this much unavailable, in place of whatever was kept back before."""
        self._kept = amount
        self._changed.set()

    def take_rollouts(self, count: int) -> int:
        """Grant up to `count` rollouts. None are granted once the time, tokens or dollars are used up."""
        granted = 0 if self._stopped() else int(max(0, min(count, self._room("rollouts"))))
        self._used["rollouts"] += granted
        return granted

    def return_rollouts(self, count: int) -> None:
        """Give back rollouts that were granted and never run."""
        self._used["rollouts"] -= count

    def take_iteration(self) -> bool:
        """Grant one iteration, if there is one left and the time, tokens and dollars are not used up."""
        granted = not self._stopped() and self._room("iterations") >= 1
        self._used["iterations"] += granted
        return granted

    async def reserve(self, worst_case: Usage) -> Reservation:
        """Hold and journal room for a call, waiting in turn while calls in flight could still free enough."""
        need = {"tokens": worst_case.tokens, "usd": worst_case.usd}
        async with self._turn:
            while not self._fits(need):
                self._changed.clear()
                await self._changed.wait()
            self._calls += 1
            reservation = Reservation(self._calls, worst_case.tokens, worst_case.usd)
            self._journal.write("reserve", call=reservation.call, **need)
            self._in_flight += 1
            for unit, amount in need.items():
                self._held[unit] += amount or 0
            return reservation

    def settle(
        self, reservation: Reservation, usage: Usage, model: str | None, purpose: str, error: str | None = None
    ) -> None:
        """Replace a reservation by what its call took. What is unknown is charged at the reservation."""
        self._in_flight -= 1
        for unit in ("tokens", "usd"):
            remaining = self._held[unit] - (getattr(reservation, unit) or 0)
            self._held[unit] = remaining if self._in_flight else 0  # so that no rounding error outlives the calls
        self._record(reservation, usage, model, purpose, error)

    def charge(self, usage: Usage, purpose: str) -> None:
        """Record spend that the user's own code reports after the fact."""
        self._calls += 1
        self._record(Reservation(self._calls, None, None), usage, None, purpose, None)

    def _record(self, held: Reservation, usage: Usage, model: str | None, purpose: str, error: str | None) -> None:
        self._add(purpose, *_charged(held, usage))
        self._changed.set()
        failure = {} if error is None else {"error": error}
        self._journal.write("call", call=held.call, model=model, purpose=purpose, **vars(usage), **failure)

    def _add(self, purpose: str, tokens: int, usd: float) -> None:
        for unit, amount in (("tokens", tokens), ("usd", usd)):
            self._used[unit] += amount
            self._by_purpose[purpose, unit] += amount

    def _fits(self, need: dict[str, float | None]) -> bool:
        """Whether the call fits now. Raises if it never will."""
        if self._used_up("seconds"):
            raise BudgetExhausted(f"The run's time is up. Raise budget.seconds (now {self.limits.seconds}) to go on.")
        for unit, amount in need.items():
            if self._used_up(unit) if amount is None else amount > max(0, self._room(unit)):
                size = "" if amount is None else f"may take {amount:.6g} {unit} and "
                raise BudgetExhausted(
                    f"The next call {size}does not fit in the {max(0, self._room(unit)):.6g} {unit} left. "
                    f"Raise budget.{unit} (now {getattr(self.limits, unit)}) to go on."
                )
        return all(not amount or amount <= self._room(unit) - self._held[unit] for unit, amount in need.items())

    def _spent(self, unit: str) -> float:
        return time.monotonic() - self._started if unit == "seconds" else self._used[unit]

    def _allowed(self, unit: str) -> float:
        limit = getattr(self.limits, unit)
        return math.inf if limit is None else limit - getattr(self._kept, unit)

    def _room(self, unit: str) -> float:
        return self._allowed(unit) - self._spent(unit)

    def _used_up(self, unit: str) -> bool:
        """A dollar limit of 0 still lets free models run."""
        return self._room(unit) <= 0 and (unit != "usd" or self._spent(unit) > 0)

    def _stopped(self) -> bool:
        return any(map(self._used_up, ("seconds", "tokens", "usd")))


def journalled_spend(events: Iterable[Event]) -> Spend:
    """The tokens and dollars that `reserve` and `call` events add up to. Calls in flight count at their worst case."""
    charges = list(_charges(events))
    return Spend(tokens=sum(tokens for *_, tokens, _ in charges), usd=sum(usd for *_, usd in charges))


def _charges(events: Iterable[Event]) -> Iterator[tuple[int, str, int, float]]:
    """The number, purpose, tokens and dollars of each call."""
    held: dict[int, Reservation] = {}
    for event in events:
        if event["event"] == "reserve":
            held[event["call"]] = Reservation(event["call"], event["tokens"], event["usd"])
        elif event["event"] == "call":
            reservation = held.pop(event["call"], None) or Reservation(event["call"], None, None)
            usage = Usage(event["input_tokens"], event["output_tokens"], event["usd"])
            yield event["call"], event["purpose"], *_charged(reservation, usage)
    for call, reservation in held.items():
        yield call, "", reservation.tokens or 0, reservation.usd or 0.0


def _charged(held: Reservation, usage: Usage) -> tuple[int, float]:
    tokens = held.tokens if usage.tokens is None else usage.tokens
    usd = held.usd if usage.usd is None else usage.usd
    return tokens or 0, usd or 0.0
