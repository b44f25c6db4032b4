"""What a model knows of its actions: how discrete ones split into an object and a verb, and the range of others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.core.errors import DataError, SettingsError

USUAL_VERBS = 4
MAX_ACTIONS = 4096
NO_STEPS = "the recording has no steps; an episode needs at least two frames"


@dataclass(frozen=True)
class ActionLayout:
    """action = verbs × object + verb. Unsplit, every action is an object and a verb of its own."""

    count: int
    split: int | None
    """Verbs an object, or None where the actions are not split."""
    seen: Sequence[int]
    """The actions in the training data."""
    objects_per_episode: int
    """The most objects that one training episode addresses."""
    first: int = 0
    """The action that is object 0's verb 0."""

    @property
    def objects(self) -> int:
        return (self.count - self.first) // (self.split or 1)

    @property
    def verbs(self) -> int:
        return self.split or self.count

    def object_of[Indices: Any](self, action: Indices) -> Indices:
        return (action - self.first) // (self.split or 1)

    def verb_of[Indices: Any](self, action: Indices) -> Indices:
        return (action - self.first) % self.verbs

    def known(self) -> np.ndarray:
        """The actions whose object and verb both occur in the training data."""
        every, seen = np.arange(self.first, self.count), np.asarray(self.seen)
        familiar = np.isin(self.object_of(every), self.object_of(seen))
        return every[familiar & np.isin(self.verb_of(every), self.verb_of(seen))]

    def require_known(self, actions: np.ndarray) -> None:
        strange = actions[~np.isin(actions, self.known())]
        if strange.size:
            raise DataError(
                f"the model has never seen action {strange[0]}: it was trained on {len(self.seen)} actions from "
                f"{min(self.seen)} to {max(self.seen)}; train on a recording that includes it"
            )

    def __str__(self) -> str:
        if self.split is None:
            return f"{self.count} actions, not split into objects and verbs"
        numbering = f", from action {self.first}" if self.first else ""
        return f"{self.count - self.first} actions read as {self.objects} objects × {self.split} verbs{numbering}"

    @staticmethod
    def of(episodes: Sequence[np.ndarray], count: int | None, verbs: int) -> ActionLayout:
        """The layout of the episodes' actions [T]; `count` is the size of their space, if known.

        `verbs` = 0 asks for the usual number where the actions fit it, and no split otherwise.
        """
        if not len(seen := np.unique(np.concatenate(episodes))):
            raise DataError(NO_STEPS)
        size = count or int(seen[-1]) + 1
        if seen[0] < 0 or size > MAX_ACTIONS:
            raise DataError(f"actions must lie between 0 and {MAX_ACTIONS - 1}, found {seen[0]} to {size - 1}")
        split: int | None = verbs or USUAL_VERBS
        assert split is not None
        # Whole objects' worth of actions that end off the usual boundary are numbered from elsewhere, often from 1.
        first = int(seen[0]) if size % split and len(seen) == size - seen[0] and not len(seen) % split else 0
        # A recording with gaps may also lack the last object's last verbs.
        if count is None and (verbs or len(seen) < size):
            size += (first - size) % split
        if (size - first) % split:
            if verbs:
                raise SettingsError(f"{size} actions do not split into {verbs} verbs an object; change `verbs`")
            split = None
        most = max(len(np.unique((actions - first) // (split or 1))) for actions in episodes)
        return ActionLayout(size, split, seen.tolist(), most, first)


@dataclass(frozen=True)
class ActionRange:
    """Actions that are vectors of numbers, each between its own least and greatest."""

    low: Sequence[float]
    high: Sequence[float]

    @property
    def size(self) -> int:
        return len(self.low)

    def clip(self, actions: np.ndarray) -> np.ndarray:
        return actions.clip(self.low, self.high).astype(np.float32)

    def sample(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """[*shape,A], uniform."""
        return self.clip(rng.uniform(self.low, self.high, (*shape, self.size)))

    def require_known(self, actions: np.ndarray) -> None:
        if actions.shape[-1] != self.size:
            raise DataError(f"the model was trained on actions of {self.size} numbers, not {actions.shape[-1]}")

    def __str__(self) -> str:
        return f"actions of {self.size} numbers, from {min(self.low):.3g} to {max(self.high):.3g}"

    @staticmethod
    def of(episodes: Sequence[np.ndarray]) -> ActionRange:
        """The range that the episodes' actions [T,A] cover."""
        if not len(seen := np.concatenate(episodes)):
            raise DataError(NO_STEPS)
        return ActionRange(seen.min(0).tolist(), seen.max(0).tolist())
