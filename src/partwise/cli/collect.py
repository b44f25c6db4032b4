"""Record random play in a Gymnasium world, such as partwise/Shapes-v0 or partwise/BlockStack-v0."""

from argparse import Namespace
from pathlib import Path

from partwise.cli.arguments import Parser, add_env_kwargs, add_seed
from partwise.data.native import require_room_for_data
from partwise.worlds.collect import EPISODES, STEPS, collect


def declare(parser: Parser) -> None:
    parser.add_argument("world", metavar="ENV_ID", help="any Gymnasium id")
    parser.add_argument("--out", required=True, metavar="DATA", help="a new folder for the recording")
    parser.add_argument("--episodes", type=int, default=EPISODES, help="(default: %(default)s)")
    parser.add_argument("--steps", type=int, default=STEPS, help="the most steps in an episode (default: %(default)s)")
    parser.add_argument("--truth", action="store_true", help="also keep true cells and masks, for scoring")
    add_env_kwargs(parser)
    add_seed(parser)


def run(args: Namespace) -> None:
    require_room_for_data(Path(args.out))
    kwargs = dict(args.env_kwargs) | ({"truth": True} if args.truth else {})
    episodes = collect(args.world, args.episodes, args.steps, args.seed, kwargs)
    print(f"{len(episodes):,} episodes, {episodes.steps:,} steps: {episodes.save(args.out)}")
