"""Settings are frozen dataclasses; this declares their fields and checks changes to them."""

import math
from collections.abc import Mapping
from dataclasses import field, fields, replace
from numbers import Integral, Real
from typing import Any

from partwise.core.errors import SettingsError, unknown


def setting[Value: (bool, int, float, str)](default: Value, meaning: str, least: float = 0) -> Value:
    """A field with its help text and, for a number, its smallest value."""
    return field(default=default, metadata={"help": meaning, "least": least})


def configure[Settings: Any](settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """`settings` with `changes` applied, each checked against its field."""
    declared, checked = {field.name: field for field in fields(settings)}, {}
    for name, value in changes.items():
        if name not in declared:
            raise unknown("setting", name, declared)
        kind = type(getattr(settings, name))
        if kind in (int, float):
            value = require_number(name, value, kind, declared[name].metadata.get("least", 0))
        elif not isinstance(value, kind):
            raise SettingsError(f"{name} must be a {kind.__name__}, not {value!r}")
        checked[name] = value
    return replace(settings, **checked)


def require_number(name: str, value: Any, kind: type = int, least: float = 1) -> Any:
    """`value` as a plain int or float, once it is known to be one and at least `least`."""
    fits = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
    if not fits or not math.isfinite(value) or value < least:
        noun = "a whole number" if kind is int else "a number"
        raise SettingsError(f"{name} must be {noun} of at least {least:g}, not {value!r}")
    return kind(value)
