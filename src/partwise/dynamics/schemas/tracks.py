"""What became of every thing in a run of scenes, and what that says of each kind of thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.core.scenes import COLOUR, IDENTITY, SHAPE, VX, VY, Scene, X, Y
from partwise.core.schemas import Traits

LEAST_MOVES, LIVELY_SHARE, CROWDED_SHARE = 3, 0.2, 0.01
LEAST_INFORMATION = 0.1
"""Nats that the action must tell of a thing's move for it to count as steered."""


@dataclass(frozen=True)
class Play:
    """An episode of T steps, as T+1 scenes."""

    scenes: Sequence[Scene]
    actions: np.ndarray
    rewards: np.ndarray

    @cached_property
    def sightings(self) -> np.ndarray:
        """A record for each thing before each step, in order."""
        things = np.concatenate([scene.things for scene in self.scenes])
        step = np.repeat(np.arange(len(self.scenes)), [len(scene.things) for scene in self.scenes])
        order = np.lexsort((step, things[:, IDENTITY]))
        goes_on = (np.diff(things[order, IDENTITY]) == 0) & (np.diff(step[order]) == 1)
        later = np.arange(len(things))
        later[order[:-1][goes_on]] = order[1:][goes_on]
        vanished, move = later == np.arange(len(things)), things[later][:, [X, Y]] - things[:, [X, Y]]
        new = things[:, IDENTITY] >= np.array([scene.newest for scene in self.scenes])[step]
        columns = {
            "step": step,
            "identity": things[:, IDENTITY],
            "shape": things[:, SHAPE],
            "colour": things[:, COLOUR],
        }
        columns |= {"vx": things[:, VX], "vy": things[:, VY], "dx": move[:, 0], "dy": move[:, 1]}
        columns |= {"vanished": vanished, "new": new, "appeared": ~np.isin(np.arange(len(things)), later[~vanished])}
        columns |= {"action": np.r_[self.actions, 0][step], "last_action": np.r_[0, self.actions][step]}
        records = np.rec.fromarrays(list(columns.values()), [(name, it.dtype) for name, it in columns.items()])
        return records.view(np.ndarray)[step < len(self.actions)]

    @cached_property
    def other_changes(self) -> int:
        """Those that no schema could state: things that appear, and cells of scenery that change."""
        cells = sum(int((a.scenery != b.scenery).sum()) for a, b in zip(self.scenes, self.scenes[1:], strict=False))
        return cells + int((self.sightings["appeared"] & (self.sightings["step"] > 0)).sum())


def find_movers(plays: Sequence[Play]) -> list[Traits]:
    """The kinds of thing that move. Of those that come singly, the one whose moves follow the actions is steered."""
    seen = np.concatenate([play.sightings for play in plays])
    steps = np.cumsum([0, *(len(play.actions) for play in plays[:-1])])
    seen["step"] += np.repeat(steps, [len(play.sightings) for play in plays])
    moved, found = (seen["dx"] != 0) | (seen["dy"] != 0), dict[Traits, float]()
    for shape, colour in np.unique(np.c_[seen["shape"], seen["colour"]][moved], axis=0).tolist():
        own = (seen["shape"] == shape) & (seen["colour"] == colour) & ~seen["vanished"]
        if moved[own].sum() >= LEAST_MOVES:
            its, at_once = seen[own], np.unique(seen["step"][own], return_counts=True)[1]
            momentum, solitary = _has_momentum(its), bool((at_once > 1).mean() < CROWDED_SHARE)
            traits = Traits(shape, colour, bool(moved[own].mean() >= LIVELY_SHARE), momentum, False, solitary)
            change = np.c_[its["dx"] - momentum * its["vx"], its["dy"] - momentum * its["vy"]]
            found[traits] = _information(its["action"], np.sign(change) @ (3, 1) + 4) * solitary
    best = max(found.values(), default=0)
    return [it._replace(lively=True, steered=True) if found[it] == best >= LEAST_INFORMATION else it for it in found]


def _has_momentum(seen: np.ndarray) -> bool:
    moving = (seen["vx"] != 0) | (seen["vy"] != 0)
    telling = moving & (seen["action"] != seen["last_action"])
    cases = seen[telling if telling.any() else moving]
    return bool(2 * (cases["vx"] * cases["dx"] + cases["vy"] * cases["dy"] > 0).sum() > len(cases))


def _information(first: np.ndarray, second: np.ndarray) -> float:
    """Mutual information, in nats, of two series of small whole numbers."""
    joint = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(joint, (first, second), 1 / len(first))
    apart, occurs = np.outer(joint.sum(1), joint.sum(0)), joint > 0
    return float((joint[occurs] * np.log(joint[occurs] / apart[occurs])).sum())
