"""Find actions that lead to a goal picture: imagined between two pictures, or played in a world.
A model that plays for reward plays one game.
Prints the actions, one to a line if they are vectors, and writes an animation.
"""

from argparse import Namespace
from contextlib import closing
from typing import Any

import numpy as np

from partwise.api import load
from partwise.cli.arguments import Parser, add_allow, add_device, add_env_kwargs, add_seed
from partwise.core.actions import ActionRange
from partwise.core.errors import SettingsError
from partwise.core.files import require_replaceable, write_bytes
from partwise.core.progress import say
from partwise.core.settings import require_number
from partwise.data.episodes import Episodes
from partwise.data.pictures import read_picture
from partwise.evaluation.games import for_playing, gamers_of
from partwise.evaluation.planning import attempt
from partwise.evaluation.sources import Trial, scoring_kwargs
from partwise.report.exhibits import imagined_plan
from partwise.report.game_pictures import game_animation, totals
from partwise.report.pictures import plan_animation
from partwise.worlds.collect import collect
from partwise.worlds.games import play_game
from partwise.worlds.make import make_visual_world


def declare(parser: Parser) -> None:
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--start", metavar="A.png", help="the scene as it is")
    parser.add_argument("--goal", metavar="B.png", help="the scene as it should be")
    parser.add_argument("--env", metavar="ENV_ID", help="a world that gives the start and the goal")
    parser.add_argument("--out", metavar="PLAN.gif", help="the animation (default: RUN/plan.gif)")
    add_env_kwargs(parser)
    add_seed(parser)
    add_device(parser)
    add_allow(parser)


def run(args: Namespace) -> None:
    if not bool(args.start) == bool(args.goal) != bool(args.env):
        raise SettingsError("give both --start and --goal, or --env alone")
    model = load(args.run, device=args.device, allow=args.allow)
    if not model.can("agent"):
        raise SettingsError(
            f"the model in {args.run} cannot plan; train howm, ncs, kinet, schema or tisa with its default preset"
        )
    if not (args.env or model.can("plan")):
        raise SettingsError(f"the model in {args.run} can act but not imagine a plan; give --env to play in a world")
    out = require_replaceable(args.out or model.run.folder / "plan.gif", ".gif")
    planner = _game if model.plays else _in_world if args.env else _between_pictures
    actions, ending, animation = planner(model, args)
    write_bytes(out, animation)
    say(f"{len(actions)} actions; {ending}; animation: {out}")
    print(*map(_as_text, actions), sep="\n" if any(map(np.ndim, actions)) else " ")


def _as_text(action: Any) -> str:
    return " ".join(f"{number:.6g}" for number in np.ravel(action))


def _between_pictures(model: Any, args: Namespace) -> tuple[list[Any], str, bytes]:
    start, goal = read_picture(args.start), read_picture(args.goal)
    plan, animation = imagined_plan(model, start, goal)
    for unmet in plan.unmet:
        say(f"not met: {unmet}")
    if plan.unmet:
        ending = f"{len(plan.unmet)} of the goal's objects will not be in place"
    elif plan.missing:
        ending = f"the goal cannot be reached, as {plan.missing} of its objects are not in the start picture"
    elif plan.remaining_cost:
        ending = f"the best plan found ends short of the goal, at a cost of {plan.remaining_cost:.2f}"
    else:
        ending = "the model expects to reach the goal"
    return plan.actions.tolist(), ending, animation


def _game(model: Any, args: Namespace) -> tuple[list[Any], str, bytes]:
    seed, kwargs = (
        require_number("seed", args.seed, least=0),
        scoring_kwargs(model.run, args.env, dict(args.env_kwargs)),
    )
    model.signature.actions_of(collect(args.env, 1, seed=seed, env_kwargs=kwargs))
    with for_playing(model, Trial(args.env, Episodes([]), [], args.env, kwargs)).open_world() as env:
        game = play_game(env, gamers_of(model)(seed), seed)
    return game.arrays()["actions"].tolist(), totals(game, len(game)), game_animation(game, "real")


def _in_world(model: Any, args: Namespace) -> tuple[list[Any], str, bytes]:
    seed = require_number("seed", args.seed, least=0)
    kwargs = scoring_kwargs(model.run, args.env, dict(args.env_kwargs))
    if isinstance(model.signature.actions, ActionRange):
        model.signature.actions_of(collect(args.env, 1, 1, seed, kwargs))
    with closing(make_visual_world(args.env, kwargs)) as env:
        tried = attempt(env, model.agent(seed=seed).act, seed)
    ending = "the goal was reached" if tried.reached else "the goal was not reached"
    ending += f" (the shortest plan has {tried.shortest})" if tried.shortest else ""
    return tried.actions, ending, plan_animation(tried.frames, tried.goal, "real")
