"""Let a model play a game whose task is its reward, beside players that have learned nothing."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from partwise.core.progress import progress
from partwise.data.episodes import Episode, Episodes
from partwise.evaluation.figures import Figures
from partwise.evaluation.sources import FRESH_SEEDS, Trial
from partwise.worlds.collect import random_policy
from partwise.worlds.games import Gamer, play_game

GAMES, EXPLAINED_GAMES = 10, 3
COSTLY_GAMES = 20
"""For a model with a cost limit, as costs vary more than scores."""

Gamers = Callable[[int], Gamer]
"""A seed -> something to play one game."""


@dataclass(frozen=True)
class Match:
    """Several games by one player."""

    rewards: Sequence[np.ndarray]
    costs: Sequence[float]
    """Empty if the world has none."""
    seconds: float
    episodes: Episodes
    """The first few games."""

    @staticmethod
    def play(env: Any, gamers: Gamers, games: int, seed: int) -> Match:
        """Every player gets the same starts for one seed."""
        rewards, costs, kept, started = [], list[float | None](), list[Episode](), time.perf_counter()
        with progress("playing", games) as update:
            for number in range(games):
                game = play_game(env, gamers(seed + number), seed + number)
                rewards.append(game.arrays()["rewards"])
                costs.append(None if game.costs is None else float(game.costs.sum()))
                kept += [game][: number < EXPLAINED_GAMES]
                update(number + 1, f"score {rewards[-1].sum():g}")
        known = [cost or 0.0 for cost in costs] if any(cost is not None for cost in costs) else []
        return Match(rewards, known, time.perf_counter() - started, Episodes(kept))

    @property
    def scores(self) -> list[float]:
        return [float(rewards.sum()) for rewards in self.rewards]

    def figures(self) -> dict[str, float | None]:
        penalties = {"penalties": float(np.mean([(rewards < 0).sum() for rewards in self.rewards]))}
        figures = _summary("score", self.scores) | (_summary("cost", self.costs) if self.costs else penalties)
        return figures | {"frames_a_second": sum(map(len, self.rewards)) / self.seconds}


def _summary(name: str, values: Sequence[float]) -> dict[str, float | None]:
    return {name: float(np.mean(values)), f"{name}_spread": float(np.std(values, ddof=1)) if len(values) > 1 else None}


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


def still_gamers(env: Any) -> Gamers:
    """All motors off. It is the easy way to be safe, so a cost means nothing without the score beside it."""
    space = env.action_space
    return lambda seed: lambda frame, info: np.zeros(space.shape, space.dtype).clip(space.low, space.high)


def for_playing(model: Any, trial: Trial) -> Trial:
    """Ground truth takes as long to draw as a frame, so the world gives it only to an oracle."""
    wanted = model.settings.given_entities or "truth" not in trial.env_kwargs
    return trial if wanted else replace(trial, env_kwargs={**trial.env_kwargs, "truth": False})


def score_games(model: Any, trial: Trial, games: int, seed: int) -> tuple[Figures, list[str], int]:
    """In a world, on games that it plays; else on the recording. Returns figures, verdicts and the episodes' number."""
    figures, episodes, count, verdicts = Figures(), trial.episodes, len(trial.episodes), list[str | None]()
    if trial.world is not None and games:
        with for_playing(model, trial).open_world() as env:
            players = {"model": gamers_of(model), "random_play": random_gamers(env)}
            players |= {"standing_still": still_gamers(env)} if isinstance(env.action_space, spaces.Box) else {}
            matches = {who: Match.play(env, it, games, seed + FRESH_SEEDS) for who, it in players.items()}
        found = {who: match.figures() for who, match in matches.items()}
        figures = {name: {who: it.get(name) for who, it in found.items()} for name in found["model"]}
        figures["frames_a_second"] = {"model": found["model"]["frames_a_second"]}
        episodes, count = matches["model"].episodes, games
    if model.can("over_limit"):
        cost = figures.get("cost", {}).get("model") or 0
        verdicts = [model.over_limit(cost, f"{games} games of {trial.name}"), model.warning(played=bool(figures))]
    if model.can("explained"):
        figures["explained"] = {"model": (explained := model.explained(episodes))}
        verdicts = [model.verdict(explained)]
    return figures, list(filter(None, verdicts)), count
