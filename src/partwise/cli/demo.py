"""Record random play in the Object Library, learn a world model from its pixels and actions, score it on combinations
of objects that it never saw, reach goal pictures with it, and write a report.
"""

from argparse import Namespace
from pathlib import Path

from partwise.api import train
from partwise.cli.arguments import Parser, add_device, add_seed
from partwise.cli.eval import as_text
from partwise.core.progress import say
from partwise.evaluation.evaluate import evaluate
from partwise.report.page import write_report
from partwise.worlds.collect import EPISODES, STEPS


def declare(parser: Parser) -> None:
    parser.add_argument("--out", type=Path, default="runs/demo", metavar="RUN", help="(default: %(default)s)")
    parser.add_argument("--env", default="partwise/Shapes-v0", metavar="ENV_ID", help="(default: %(default)s)")
    parser.add_argument("--minutes", type=float, help="train for this long, and not for the default steps")
    add_seed(parser)
    add_device(parser)


def run(args: Namespace) -> None:
    say(f"[1/3] recording {EPISODES} episodes of {STEPS} random steps in {args.env}, and learning from them")
    model = train("howm", args.env, args.out, seed=args.seed, minutes=args.minutes, device=args.device)
    say("[2/3] predicting and planning with combinations of objects that were never seen together")
    print(as_text(evaluate(model, seed=args.seed)))
    say("[3/3] writing the report")
    print(f"\nreport: {write_report(args.out).resolve()}")
