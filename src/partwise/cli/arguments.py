"""The parser, and arguments that several commands share."""

import argparse
import json
from typing import Any, NoReturn

from partwise.core.errors import SettingsError


class Parser(argparse.ArgumentParser):
    """Its complaints are one line, like any other mistake."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message}; see {self.prog} --help")


def add_seed(parser: Parser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same result (default: 0)")


def add_device(parser: Parser) -> None:
    parser.add_argument("--device", default="cpu", help="a torch device, such as cuda (default: cpu)")


def add_allow(parser: Parser) -> None:
    meaning = "let a run import this code of yours; may be repeated"
    parser.add_argument("--allow", action="append", default=[], metavar="MODULE:NAME", help=meaning)


def add_env_kwargs(parser: Parser) -> None:
    meaning = "the world's arguments, such as library_size=30 split=test"
    parser.add_argument(
        "--env-kwargs", nargs="+", action="extend", type=_assignment, default=[], metavar="KEY=VALUE", help=meaning
    )


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (equals and key.replace("-", "_").isidentifier()):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, found {text!r}")
    try:
        return key.replace("-", "_"), json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return key.replace("-", "_"), value
