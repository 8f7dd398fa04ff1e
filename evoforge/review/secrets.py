"""Removing secrets from an agent's commands and errors, which may hold anyone's keys in any form."""

from __future__ import annotations

import os
import re

_WORDS = r"(?:key|token|secret|passw|passphrase|pwd|credential|authorization|cookie|signature)"
_VALUE = r"""(?:"[^"]*"?|'[^']*'?|\S+)"""
# Group 1, if there is one, is what leads up to the secret.
_SECRETS = (
    r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)",
    r"(://)[^\s/]*(?=@)",
    r"(?i)((?:authorization|cookie)\W{1,4})[^\n'\"]+",
    r"(?i)(\bbearer\s+)\S{6,}",
    rf"""(?i)((?:{_WORDS}(?!error)|[_.-]pass|\bpass|\bauth|[?&]sig)[\w-]{{0,30}}\\?["']?\s*[=:]\s*){_VALUE}""",
    rf"(?i)((?:--?[\w-]{{0,30}}{_WORDS}[\w-]{{0,30}}|\bpassword(?: is)?|_(?:key|token|secret))\s+){_VALUE}",
    rf"((?:\s-u|--user)[ =]*[^\s:]+:|\b(?:mysql\w*|sshpass|login)\b[^\n|;&]{{0,200}}?\s-p ?){_VALUE}",
    r"()\b(?:sk-|[srp]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AKIA|ASIA|AIza|eyJ)[\w.+/=-]{8,}",
    r"()(?<![\w+=])(?=[\w+=]{0,60}\d)(?=[\w+=]{0,60}[A-Za-z])(?!(?:[a-z\d]{1,12}_){3})[\w+=]{24,}",
)
_SHORTEST = 6


def redact(text: str, limit: int) -> str:
    """The start and end of the text, without secret variables' values or anything named or shaped like a secret."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST and value in text and not value.startswith("/") and re.search(_WORDS, name.lower()):
            text = text.replace(value, "***")
    # Whole lines are dropped before the search, so that no cut can part a secret from its name.
    if len(text) > 20 * limit:
        text = text[: 10 * limit] + "\n" + text[-10 * limit :].partition("\n")[2]
    for pattern in _SECRETS:
        text = re.sub(pattern, r"\1***", text)
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
