"""What a failed HTTP call means: whose fault it is, whether it may have been billed, and whether to try again."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from evoforge.errors import ContextOverflow, EvoforgeError, ModelUnavailable
from evoforge.models.protocol import AttemptFailed, Usage
from evoforge.models.settings import ModelSpec

RATE_LIMITED_ATTEMPTS = 20
_FREE = Usage()
_NEVER_CONNECTED = {"ClientConnectorError", "ConnectionRefusedError", "ConnectionTimeoutError", "ConnectTimeout"}
_NO_WHOLE_REPLY = {"APIConnectionError", "TransportError", "ClientError", "JSONDecodeError"}
_LABELS = re.compile(r"^((litellm\.)?\w+(Error|Exception)(:| -) )+")
_OVERFLOW = re.compile(r"context[ _](length|window|size)|maximum model length|(prompt|input) is too long", re.I)
_NO_KEY = re.compile(r"api[ _]key (is )?not valid|(missing|invalid|incorrect) .{0,20}(api[ _]key|credentials)", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing details.*openai\.com", re.I)
_NO_MODEL = re.compile(r"model_not_found|(invalid|unknown) model|model .{0,80}(does not exist|not found)", re.I)


def classify(error: Exception, spec: ModelSpec) -> EvoforgeError:
    """LiteLLM reports a refused connection, a reset and a server's own 500 alike, so the causes are read too."""
    causes = _causes(error)
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    status = getattr(error, "status_code", None)
    said = _LABELS.sub("", str(getattr(error, "message", error))).partition("\nTraceback")[0].strip()
    if kinds & _NEVER_CONNECTED:
        return AttemptFailed("no connection could be made", _FREE, down=True)
    if status in (401, 403) or _NO_KEY.search(said):
        variable = spec.api_key_env if (spec.api_key_env or "").isupper() else "the provider's variable"
        return ModelUnavailable(
            f"{spec.name} has no key that works. Check {variable}, or name another with `api_key_env`. {said}"
        )
    if status == 402 or _NO_CREDIT.search(said):
        return ModelUnavailable(f"The account for {spec.name} is out of credit. {said}")
    if status == 404 or (status == 400 and _NO_MODEL.search(said)):
        return ModelUnavailable(
            f"{spec.name} was not found. Check its name, and its `api_base`, which usually ends in /v1. {said}"
        )
    if "UnsupportedParamsError" in kinds:
        return ModelUnavailable(f"{spec.name} refuses a setting. Check its `params`. {said}")
    if status in (429, 529):
        said = f"too many requests. {said}"
        return AttemptFailed(said, _FREE, RATE_LIMITED_ATTEMPTS, _retry_after(error), busy=True)
    if status == 413 or "ContextWindowExceededError" in kinds or (status in (400, 422) and _OVERFLOW.search(said)):
        return ContextOverflow(f"The request does not fit the context of {spec.name}. {said}")
    if status == 503:
        return AttemptFailed(said, _FREE, retry_after=_retry_after(error), busy=True, down=True)
    if status in (400, 405, 415, 422):
        return AttemptFailed(said, _FREE, attempts=1)
    answered = any(getattr(getattr(cause, "response", None), "status_code", None) == 500 for cause in causes[1:])
    if status == 500 and answered and not kinds & _NO_WHOLE_REPLY:
        return AttemptFailed(f"server error. {said}", _FREE)
    return AttemptFailed(said)  # a reset, a cut-off reply or a proxy's error: the model may have done the work


def _causes(error: BaseException) -> list[BaseException]:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes


def _retry_after(error: Exception) -> float:
    value = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "0")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0
