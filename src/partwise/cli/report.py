"""Write one offline HTML page: objects, rollouts, action binding or the transition graph, plans, learning curves
and scores. Several runs are compared, and a run may still be training.
"""

from argparse import Namespace

from partwise.cli.arguments import Parser, add_allow
from partwise.report.page import write_report


def declare(parser: Parser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN")
    parser.add_argument("--out", metavar="PAGE.html", help="(default: report.html, in the folder of a single run)")
    parser.add_argument("--data", metavar="DATA|ENV_ID", help="score and draw every run on this")
    add_allow(parser)


def run(args: Namespace) -> None:
    print(write_report(args.runs, args.out, data=args.data, allow=args.allow).resolve())
