"""Mistakes that the user can put right. Each message is one line with the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class PartwiseError(ValueError):
    """The base of them all; the command line prints it and exits with status 2."""


class DataError(PartwiseError):
    """Frames, actions or a data file cannot be used."""


class SettingsError(PartwiseError):
    """A name or a setting is wrong."""


class RunError(PartwiseError):
    """A run folder cannot be read, resumed or written."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> SettingsError:
    """The error for a name that is not among `choices`, suggesting the nearest."""
    known = {choice.lower(): choice for choice in sorted(choices)}
    nearest = get_close_matches(name.lower(), known, n=1, cutoff=0.4)
    hint = f"did you mean {known[nearest[0]]!r}?" if nearest else f"choose from {', '.join(known.values())}"
    return SettingsError(f"unknown {kind} {name!r}; {hint}")
