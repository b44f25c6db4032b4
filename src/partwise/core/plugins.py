"""Finding a part by name: one of ours, or the user's own as `my_package:MyPart`."""

import pkgutil
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

from partwise.core.errors import SettingsError, unknown


def is_plugin(name: object) -> bool:
    return isinstance(name, str) and ":" in name


def resolve(kind: str, name: str, built_in: Mapping[str, Any]) -> Any:
    if name in built_in:
        return built_in[name]
    if not is_plugin(name):
        raise unknown(kind, name, built_in)
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(f"cannot import the {kind} {name!r} ({error}); install it or set PYTHONPATH") from error
    if not (callable(found) or isinstance(found, Mapping) or is_dataclass(found)):
        raise SettingsError(f"{name} is a {type(found).__name__}, not a {kind}; name a class")
    return found
