"""Hosted, embedded and callable models behind one gateway and one budget (see docs/models.md)."""

from evoforge.models.budget import Budget, Limits, Reservation, Spend, journalled_spend
from evoforge.models.gateway import Gateway
from evoforge.models.prices import Price
from evoforge.models.protocol import Message, Reply, Request, ToolCall, Usage
from evoforge.models.settings import ModelSettings, ModelSpec

__all__ = [
    "Budget",
    "Gateway",
    "Limits",
    "Message",
    "ModelSettings",
    "ModelSpec",
    "Price",
    "Reply",
    "Request",
    "Reservation",
    "Spend",
    "ToolCall",
    "Usage",
    "journalled_spend",
]
