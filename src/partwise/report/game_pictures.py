"""Games as animations."""

from dataclasses import replace
from typing import Any

from partwise.data.episodes import Episode
from partwise.evaluation.games import for_playing, gamers_of
from partwise.evaluation.sources import FRESH_SEEDS, Trial
from partwise.report import pictures
from partwise.report.exhibits import Exhibit
from partwise.worlds.games import play_game

GAME_SIDE, SHOWN_STEPS = 348, 1000
MOST_FRAMES, FRAME_MILLISECONDS, SLOW_GAME = 500, 40, 250
"""Longer games skip frames, and those of fewer steps than SLOW_GAME are shown slowly."""


def totals(game: Episode, steps: int) -> str:
    sums = {"score": game.rewards, "cost": game.costs}
    return ", ".join(f"{name} {round(it[:steps].sum(), 1):zg}" for name, it in sums.items() if it is not None)


def game_animation(game: Episode, name: str) -> bytes:
    side = max(longest := max(game.frames.shape[1:3]), GAME_SIDE // longest * longest)
    frames = [
        pictures.enlarged(game.frames[step], f"{name}: step {step}, {totals(game, step)}", side)
        for step in [*range(0, len(game), len(game) // MOST_FRAMES + 1), len(game)]
    ]
    return pictures.as_gif(frames, FRAME_MILLISECONDS * (4 if len(game) < SLOW_GAME else 1))


def shown_game(model: Any, trial: Trial, number: int = 0, **kwargs: Any) -> Episode:
    with for_playing(model, replace(trial, env_kwargs={**trial.env_kwargs, **kwargs})).open_world() as env:
        return play_game(env, gamers_of(model)(FRESH_SEEDS + number), FRESH_SEEDS + number, SHOWN_STEPS)


def games(model: Any, trial: Trial) -> Exhibit:
    """In the trial's world, and as that world's `transfer_kwargs` alter it."""
    with trial.open_world() as env:
        alterations = [dict[str, Any](), *getattr(env.unwrapped, "transfer_kwargs", ())]
    animations = [
        game_animation(shown_game(model, trial, **kwargs), " ".join(map(str, kwargs.values())) or "as scored")
        for kwargs in alterations
    ]
    return Exhibit("Games", f"Up to {SHOWN_STEPS:,} steps of each, played with no further training.", animations)
