"""Meta-evolution: rewrite the reflection prompt's guidance from the record of which proposals paid off."""

from __future__ import annotations

from collections.abc import Sequence

from evoforge.genome import Edit
from evoforge.models import Gateway, Request
from evoforge.mutation.patches import UnusableReply
from evoforge.mutation.replies import fenced, read_reply

_LONGEST = 2000  # characters; the guidance is paid for again in every reflection


async def evolve_guidance(
    gateway: Gateway, reflector: str, guidance: str, paid: Sequence[Edit], wasted: Sequence[Edit], seed: int
) -> str | None:
    """New guidance, or None if the reply holds none that can be used."""

    def listed(edits: Sequence[Edit]) -> str:
        return "\n".join(str(edit)[:400] for edit in edits)

    prompt = (
        f"An editor improves an assistant's instructions from its failures, following this advice:\n{fenced(guidance)}"
        f"\n\nThese edits of theirs were measured to help:\n{listed(paid)}"
        f"\n\nThese did not help:\n{listed(wasted)}"
        "\n\nWork out what the helpful edits have in common. Then rewrite the advice, in at most 150 words, so that "
        "the editor makes more edits like them. Describe kinds of edit, not these edits. Give it in one fenced block."
    )
    request = Request([{"role": "user", "content": prompt}], max_tokens=600, temperature=0.8, seed=seed)
    reply = await gateway.complete(reflector, request, "meta")
    try:
        new = read_reply(reply.text, {"advice": guidance})[0]["advice"]
    except UnusableReply:
        return None
    return None if reply.truncated or new == guidance or len(new) > _LONGEST else new
