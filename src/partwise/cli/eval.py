"""Score a run beside the trivial baselines. Episodes that it was trained on are left out."""

import json
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from partwise.api import load
from partwise.cli.arguments import Parser, add_allow, add_device, add_env_kwargs, add_seed
from partwise.evaluation.evaluate import EPISODES, GOALS, HORIZONS, evaluate
from partwise.evaluation.games import COSTLY_GAMES, GAMES
from partwise.report.tables import aligned, score_rows, scored_on


def declare(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN")
    meaning = "a recording or a world (default: the test split of the run's world, or its held-out episodes)"
    parser.add_argument("data", nargs="?", metavar="DATA|ENV_ID", help=meaning)
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")
    parser.add_argument("--episodes", type=int, default=EPISODES, help="to collect from a world (default: %(default)s)")
    parser.add_argument("--goals", type=int, default=GOALS, help="to plan for in a world (default: %(default)s)")
    parser.add_argument(
        "--games", type=int, help=f"to play for reward (default: {GAMES}, or {COSTLY_GAMES} under a cost limit)"
    )
    parser.add_argument("--horizons", type=int, nargs="+", default=HORIZONS, help="steps to predict (default: 1 5 10)")
    add_env_kwargs(parser)
    add_seed(parser)
    add_device(parser)
    add_allow(parser)


def run(args: Namespace) -> None:
    options = {name: getattr(args, name) for name in ("episodes", "goals", "games", "horizons", "seed")}
    model = load(args.run, device=args.device, allow=args.allow)
    scores = evaluate(model, args.data, env_kwargs=dict(args.env_kwargs), **options)
    print(json.dumps(scores, indent=1) if args.json else as_text(scores))


def as_text(scores: Mapping[str, Any]) -> str:
    heading = f"{scores['source']}: {scored_on(scores)}"
    return "\n".join([heading, *scores["notes"], "", aligned(score_rows({"model": scores["figures"]}))])
