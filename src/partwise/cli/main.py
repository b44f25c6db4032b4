"""The `partwise` command. Only the chosen command's module is imported, so `--help` does not wait for torch."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from gymnasium.error import DependencyNotInstalled

from partwise.cli.arguments import Parser
from partwise.core.errors import PartwiseError, unknown
from partwise.core.version import VERSION

PURPOSE = "Learn from pixels what the objects are, how they behave and what to do with them."
COMMANDS = {
    "demo": "collect, train, evaluate, plan and write a report, in about a minute",
    "collect": "record random play in a Gymnasium world",
    "inspect": "say what a recording or a run holds, with a contact sheet",
    "train": "learn a world model from a recording or a world",
    "eval": "score a run beside the trivial baselines",
    "plan": "find actions that lead to a goal picture, and animate them",
    "report": "write one HTML page on one run or several",
    "bench": "measure a table of results, or speed",
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
    except (PartwiseError, OSError, DependencyNotInstalled) as error:
        print("partwise:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("partwise: stopped; the same command goes on from here", file=sys.stderr)
        return 130
    return 0


def _dispatch(argv: list[str]) -> None:
    if not argv or argv[0].startswith("-"):
        parser = Parser(
            prog="partwise",
            usage="partwise COMMAND [ARGUMENTS]",
            description="\n".join([PURPOSE, "", "commands:", *(f"  {name:9}{it}" for name, it in COMMANDS.items())]),
            epilog="`partwise COMMAND --help` explains each. Start with `partwise demo`.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("--version", action="version", version=f"partwise {VERSION}")
        parser.parse_args(argv)
        return parser.print_help()
    name, *rest = argv
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = import_module(f"partwise.cli.{name}")
    parser = Parser(prog=f"partwise {name}", description=command.__doc__)
    command.declare(parser)
    # A command's further flags may depend on its first arguments, as a method's settings do.
    command.run(command.parse(parser, rest) if hasattr(command, "parse") else parser.parse_args(rest))
