"""Measure a suite, one JSON file for each cell, and print its tables.
Cells that are already measured are kept, so the same command resumes a bench or merges its shards.
"""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from partwise import speed
from partwise.cli.arguments import Parser, add_device
from partwise.core.errors import unknown
from partwise.core.settings import require_number
from partwise.evaluation.bench import breakout, object_library, push, rearrange, safe_navigation
from partwise.evaluation.bench.cells import Request, measure_cells, read_results
from partwise.evaluation.bench.tables import FORMATS, summarise

SUITES = {it.SUITE.name: it.SUITE for it in (object_library, rearrange, push, breakout, safe_navigation, speed)}


def declare(parser: Parser) -> None:
    parser.add_argument("suite", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument(
        "--seeds", type=int, metavar="N", help="seeds for every cell (default: 3 for headline cells, else 1)"
    )
    parser.add_argument(
        "--methods", nargs="+", default=[], help="rows, as METHOD, METHOD/PRESET or my_package:MyMethod"
    )
    parser.add_argument(
        "--columns",
        nargs="+",
        default=[],
        help="such as shapes-20; table or stack-hard; top or angled; mini or juggling; point-goal1; small or large",
    )
    parser.add_argument("--meshes", metavar="FOLDER", help="scans in the YCB layout, for that column of `push`")
    parser.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="measure part I of N, from 1")
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="for the cells and their runs (default: runs/bench/SUITE)"
    )
    parser.add_argument("--format", choices=FORMATS, default="markdown", help="(default: %(default)s)")
    parser.add_argument("--merge", action="store_true", help="measure nothing; print the cells that are there")
    parser.add_argument("--quick", action="store_true", help="tiny budgets, to try the set-up; the scores mean nothing")
    add_device(parser)


def run(args: Namespace) -> None:
    if args.suite not in SUITES:
        raise unknown("suite", args.suite, SUITES)
    suite, out = SUITES[args.suite], args.out or Path("runs/bench") / (args.suite + "-quick" * args.quick)
    if not args.merge:
        seeds = None if args.seeds is None else require_number("--seeds", args.seeds)
        methods, columns = (
            [name for names in given for name in names.split(",")] for given in (args.methods, args.columns)
        )
        cells, (part, parts) = suite.cells(Request(methods, columns, seeds, args.quick, args.meshes)), args.shard
        measure_cells(suite, cells[part - 1 :: parts], out, args.device)
    print(FORMATS[args.format](summarise(suite, read_results(suite, out))))


def _shard(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise ArgumentTypeError(f"expected I/N with I from 1 to N, found {text!r}")
    return int(part), int(parts)
