"""The errors that the command line prints without a traceback, and the wording that their messages share."""

import difflib
import reprlib
from collections.abc import Iterable

NAME_A_PLUGIN = "name a file that registers it, with --plugin FILE or in a study file's `plugins`"
_MOST_CHOICES_TO_LIST = 16
_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring, _SHORT.maxother = 2, 100, 100


class InputError(ValueError):
    """The user asked for something unknown or impossible. The command line prints it and exits with status 2."""


class EnvironmentFailedError(RuntimeError):
    """An environment raised an error, or broke its own declaration. The command line exits with status 1."""


def quoted(value: object) -> str:
    """What the user gave, as a message repeats it: escaped, and shortened if it is long."""
    return _SHORT.repr(value)


def unknown(kind: str, name: object, choices: Iterable[str], see: str = "") -> InputError:
    """An error for a name that is not among `choices`. `see` names a command that lists them all."""
    known = list(choices)
    message = f"Unknown {kind} {quoted(name)}."
    spellings = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(str(name).lower(), spellings, n=3, cutoff=0.6):
        message += f" Did you mean {' or '.join(repr(spellings[match]) for match in close)}?"
    elif len(known) <= _MOST_CHOICES_TO_LIST:
        message += f" Choose from: {', '.join(known)}."
    return InputError(f"{message} `{see}` shows them all." if see else message)


class RunFailedError(RuntimeError):
    """A run ended before its final score. What it had saved is intact, and the same call resumes it."""
