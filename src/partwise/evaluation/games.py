"""Let a model play a game whose task is its reward, and ask how much of what happens its rules explain."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.core.progress import progress
from partwise.data.episodes import Episode, Episodes
from partwise.evaluation.figures import Figures
from partwise.evaluation.sources import FRESH_SEEDS, Trial
from partwise.worlds.collect import random_policy
from partwise.worlds.games import Gamer, play_game

GAMES, EXPLAINED_GAMES = 10, 3

Gamers = Callable[[int], Gamer]
"""A seed -> something to play one game."""


@dataclass(frozen=True)
class Match:
    """Several games by one player."""

    rewards: Sequence[np.ndarray]
    seconds: float
    episodes: Episodes
    """The first few games."""

    @staticmethod
    def play(env: Any, gamers: Gamers, games: int, seed: int) -> "Match":
        """Every player gets the same starts for one seed."""
        rewards, kept, started = [], list[Episode](), time.perf_counter()
        with progress("playing", games) as update:
            for number in range(games):
                game = play_game(env, gamers(seed + number), seed + number)
                rewards.append(game.arrays()["rewards"])
                kept += [game][: number < EXPLAINED_GAMES]
                update(number + 1, f"score {rewards[-1].sum():g}")
        return Match(rewards, time.perf_counter() - started, Episodes(kept))

    @property
    def scores(self) -> list[float]:
        return [float(rewards.sum()) for rewards in self.rewards]

    def figures(self) -> dict[str, float | None]:
        return {
            "score": float(np.mean(self.scores)),
            "score_spread": float(np.std(self.scores, ddof=1)) if len(self.scores) > 1 else None,
            "penalties": float(np.mean([(rewards < 0).sum() for rewards in self.rewards])),
            "frames_a_second": sum(map(len, self.rewards)) / self.seconds,
        }


def gamers_of(model: Any) -> Gamers:
    def gamer(seed: int) -> Gamer:
        agent = model.agent(seed=seed)
        return lambda frame, info: agent.act(frame, truth=info.get("truth") if model.settings.given_entities else None)

    return gamer


def random_gamers(env: Any) -> Gamers:
    def gamer(seed: int) -> Gamer:
        policy = random_policy(env, seed)
        return lambda frame, info: policy(frame)

    return gamer


def score_games(model: Any, trial: Trial, games: int, seed: int) -> tuple[Figures, list[str], int]:
    """In a world, on games that it plays; else on the recording. Returns the figures, notes and number of episodes."""
    figures, episodes, count = Figures(), trial.episodes, len(trial.episodes)
    if trial.world is not None and games:
        with trial.open_world() as env:
            played, random = (
                Match.play(env, it, games, seed + FRESH_SEEDS) for it in (gamers_of(model), random_gamers(env))
            )
        chance: Mapping[str, float | None] = random.figures() | {"frames_a_second": None}
        figures = {name: {"model": value, "random_play": chance[name]} for name, value in played.figures().items()}
        episodes, count = played.episodes, games
    explained = model.explained(episodes)
    return figures | {"explained": {"model": explained}}, list(filter(None, [model.verdict(explained)])), count
