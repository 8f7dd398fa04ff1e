"""The errors that evoforge raises. Each message names the cause and the fix."""


class EvoforgeError(Exception):
    """Base of every expected error. The command line prints these without a traceback."""


class UsageError(EvoforgeError, ValueError):
    """A mistake in the settings, files or functions that the user gave."""


class BudgetExhausted(EvoforgeError):
    """The next piece of work does not fit in what is left of the budget."""


class ModelUnavailable(EvoforgeError):
    """A model cannot be used at all: a wrong key, an unknown name or a dead endpoint."""


class CallFailed(EvoforgeError):
    """One call failed after its retries. This is never a score, and is never cached."""


class ContextOverflow(EvoforgeError):
    """A request does not fit the model's context. This counts as the genome's own failure."""
