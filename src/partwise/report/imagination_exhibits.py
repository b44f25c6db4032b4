"""What a report shows of an agent that learns in imagination."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from partwise.api import Source
from partwise.data.episodes import Episode
from partwise.evaluation.sources import choose_trial
from partwise.report import charts, pictures
from partwise.report.exhibits import EXAMPLES, Exhibit
from partwise.report.game_pictures import SHOWN_STEPS, game_animation, shown_game

GAMES, GIVEN_DECISIONS, IMAGINED_DECISIONS, TRAJECTORIES = 2, 6, 5, 3


def exhibits_of(model: Any, data: Source | None) -> Iterator[Exhibit]:
    """On games that it plays, if there is a world; else on the recording."""
    if not model.units.repeat:  # it is still learning to see
        return
    if rounds := model.rounds():
        caption = "The mean of each round's episodes, and the weight that the cost then had against the reward."
        yield Exhibit("Return and cost in training", caption, [charts.play_curves(rounds, model.cost_limit)])
    trial = choose_trial(model.run, data, None, 1, 1, seed=0)
    if played := [shown_game(model, trial, number) for number in range(GAMES if trial.world else 0)]:
        animations = [game_animation(game, f"game {number}") for number, game in enumerate(played, start=1)]
        yield Exhibit("Games", f"Up to {SHOWN_STEPS:,} steps of the first that are scored.", animations)
    longest = max(played or trial.episodes, key=len)
    if model.can("perceive"):
        yield _slots(model, longest)
    yield _trajectories(model, longest)


def _slots(model: Any, episode: Episode) -> Exhibit:
    steps = np.linspace(0, len(episode), EXAMPLES, dtype=int)
    frames = episode.frames[steps]
    rows = [
        [pictures.enlarged(frame, f"step {step}") for frame, step in zip(frames, steps, strict=True)],
        list(map(pictures.with_objects, frames, model.perceive(frames, masks=True), strict=True)),
    ]
    return Exhibit("Slots", "Frames of one episode, above each slot's mask.", [pictures.as_png(pictures.sheet(rows))])


def _trajectories(model: Any, episode: Episode) -> Exhibit:
    repeat, actions, images = int(model.units.repeat), episode.arrays()["actions"], []
    length = min(IMAGINED_DECISIONS * repeat, len(episode))
    for now in np.unique(np.linspace(0, len(episode) - length, TRAJECTORIES + 2, dtype=int)[1:-1] // repeat * repeat):
        since, later = max(now - GIVEN_DECISIONS * repeat, 0), range(min(repeat, length), length + 1, repeat)
        given = episode.frames[None, since : now + 1]
        imagined = model.draw(given, actions[None, now : now + length], actions[None, since:now])[0]
        rows = [
            [pictures.enlarged(episode.frames[now + step], f"real: step {now + step}") for step in (0, *later)],
            [
                pictures.enlarged(given[0, -1], "given"),
                *(pictures.enlarged(imagined[it - 1], "imagined") for it in later),
            ],
        ]
        images.append(pictures.as_png(pictures.sheet(rows)))
    caption = "From the frames so far and the coming actions, it imagines the likeliest latents. These are drawn."
    return Exhibit("Imagined beside real trajectories", caption, images)
