"""Recorded play: frames, and whatever else came with them."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from partwise.core.errors import DataError
from partwise.core.files import PathLike, is_vacant
from partwise.data import native
from partwise.data.frames import as_array, as_clips, has_channels
from partwise.data.spaces import space_from_json, space_to_json

SERIES = {"actions": 0, "rewards": 0, "costs": 0, "proprio": 1}
"""The optional time series, and how many more entries than T each has."""

TRUTH_PREFIX = "true_"


@dataclass(frozen=True, eq=False)
class Episode:
    """T steps. Action t leads from frame t to frame t+1."""

    frames: np.ndarray
    """[T+1,H,W,3] uint8."""
    actions: np.ndarray | None = None
    """[T] int64 for discrete actions, [T,...] otherwise."""
    rewards: np.ndarray | None = None
    costs: np.ndarray | None = None
    proprio: np.ndarray | None = None
    """[T+1,...]: a robot's own sensors."""
    terminated: bool = False
    """The world itself ended: nothing follows the last frame."""
    truncated: bool = False
    """The recording was cut short by a time limit."""
    truth: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For scoring only."""

    def __len__(self) -> int:
        return len(self.frames) - 1

    @property
    def has_discrete_actions(self) -> bool:
        return self.actions is not None and self.actions.ndim == 1 and self.actions.dtype.kind == "i"

    @cached_property
    def digest(self) -> str:
        """Identifies the episode by its frames and actions, whatever file it came from."""
        digest = hashlib.sha256(np.ascontiguousarray(self.frames).data)
        if self.actions is not None:
            digest.update(self.actions.tobytes())
        return digest.hexdigest()[:16]

    def arrays(self) -> dict[str, np.ndarray]:
        """Every field by its name on disk."""
        named = {name: getattr(self, name) for name in ("frames", *SERIES, "terminated", "truncated")}
        named |= {TRUTH_PREFIX + name: value for name, value in self.truth.items()}
        return {name: np.asarray(value) for name, value in named.items() if value is not None}


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """A sequence of episodes with one frame size. An index gives an `Episode`; a slice, list or mask `Episodes`."""

    episodes: Sequence[Episode]
    action_space: gymnasium.Space | None = None
    fps: float | None = None
    env_id: str | None = None
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def from_arrays(
        frames: Any,
        actions: Any = None,
        *,
        rewards: Any = None,
        costs: Any = None,
        proprio: Any = None,
        terminated: Any = None,
        truncated: Any = None,
        truth: Mapping[str, Any] | None = None,
        **details: Any,
    ) -> Episodes:
        """frames [E,T+1,H,W,3] and actions [E,T,...], or lists of ragged episodes, or one episode's arrays.

        `details` are `action_space`, `fps`, `env_id` and `env_kwargs`.
        """
        given = {"actions": actions, "rewards": rewards, "costs": costs, "proprio": proprio}
        given |= {"terminated": terminated, "truncated": truncated}
        given |= {TRUTH_PREFIX + name: values for name, values in (truth or {}).items()}
        columns = {name: values for name, values in given.items() if values is not None}
        if _count(frames, "frames") == 0:
            raise DataError("there are no episodes; record at least one")
        if _is_one_episode(frames, actions):
            frames, columns = [frames], {name: [values] for name, values in columns.items()}
        for name, values in columns.items():
            if _count(values, name) != len(frames):
                raise DataError(f"{len(frames)} episodes of frames but {len(values)} of {name}; they must line up")
        if actions is not None:
            columns["actions"] = as_actions(columns["actions"], details.get("action_space"))
        clips = as_clips(frames)
        rows = [{name: values[index] for name, values in columns.items()} for index in range(len(clips))]
        return Episodes([_episode(index, clip, rows[index]) for index, clip in enumerate(clips)], **details)

    @staticmethod
    def open(folder: Path) -> Episodes:
        """Map a native data set into memory; nothing is read until it is used."""
        rows, details = native.read(folder)
        details["action_space"] = space_from_json(details["action_space"])
        return Episodes([_assemble(row.pop("frames"), row) for row in rows], **details)

    def save(self, path: PathLike) -> Path:
        """Write the native format to a new folder. Other content at `path` is never overwritten."""
        folder, rows = Path(path), [episode.arrays() for episode in self]
        details: dict[str, Any] = {"action_space": space_to_json(self.action_space), "fps": self.fps}
        details |= {"env_id": self.env_id, "env_kwargs": dict(self.env_kwargs)}
        native.require_room_for_data(folder)
        if is_vacant(folder):
            native.write(folder, rows, details)
        elif not native.holds(folder, rows):
            raise native.taken(folder)
        return folder

    def __len__(self) -> int:
        return len(self.episodes)

    def __iter__(self) -> Iterator[Episode]:
        return iter(self.episodes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self.episodes[int(index)]
        numbers = np.arange(len(self))[index if isinstance(index, slice | np.ndarray) else list(index)]
        return self.like(self.episodes[number] for number in numbers.tolist())

    def __repr__(self) -> str:
        size = "×".join(map(str, self.frame_size)) if self.episodes else "no"
        return f"Episodes({len(self)} episodes, {self.steps} steps, {size} pixels)"

    def like(self, episodes: Iterable[Episode]) -> Episodes:
        """Other episodes from the same source."""
        return replace(self, episodes=list(episodes))

    def without_truth(self) -> Episodes:
        return self.like(replace(episode, truth={}) for episode in self)

    @property
    def steps(self) -> int:
        return sum(len(episode) for episode in self)

    @property
    def frame_size(self) -> tuple[int, int]:
        """Height and width."""
        return self.episodes[0].frames.shape[1:3]

    @property
    def fingerprint(self) -> str:
        return self.fingerprint_with(())

    def fingerprint_with(self, series: Sequence[str]) -> str:
        """Of the frames and actions, and of further series such as the rewards."""
        digest = hashlib.sha256("".join(episode.digest for episode in self).encode())
        for values in (getattr(episode, name) for episode in self for name in series):
            digest.update(b"" if values is None else values.tobytes())
        return digest.hexdigest()[:16]

    @property
    def action_count(self) -> int | None:
        """One more than the highest action of a discrete action space, if that is known."""
        space = self.action_space
        return int(space.start + space.n) if isinstance(space, gymnasium.spaces.Discrete) else None

    def discrete_actions(self) -> list[np.ndarray]:
        """Each episode's actions [T], for methods that need one whole number a step."""
        actions = self._actions("one whole number a step")
        if not all(episode.has_discrete_actions for episode in self):
            raise DataError(
                "the recording's actions are fractions or vectors; this method needs one whole number a step"
            )
        return actions

    def vector_actions(self) -> list[np.ndarray]:
        """Each episode's actions [T,A] float32, for methods that need several numbers a step."""
        actions = self._actions("several numbers a step")
        if any(episode.has_discrete_actions for episode in self):
            raise DataError(
                "the recording's actions are single whole numbers; this method needs several numbers a step"
            )
        if len(sizes := sorted({math.prod(steps.shape[1:]) for steps in actions if len(steps)})) > 1:
            raise DataError(f"actions have {sizes[0]} numbers in one episode and {sizes[-1]} in another; use one kind")
        return [steps.reshape(len(steps), max(sizes, default=0)).astype(np.float32) for steps in actions]

    def _actions(self, needed: str) -> list[np.ndarray]:
        actions = [episode.actions for episode in self if episode.actions is not None]
        if len(actions) < len(self):
            raise DataError(f"the recording has no actions, and this method needs {needed}")
        return actions


def as_actions(episodes: Iterable[Any], space: gymnasium.Space | None = None) -> list[np.ndarray]:
    """Each episode's actions; whole numbers, one a step, become int64 [T] however they were stored."""
    arrays = [np.atleast_1d(_finite(actions, "actions")) for actions in episodes]
    whole = all(steps.size == len(steps) and np.array_equal(steps, np.round(steps.astype(float))) for steps in arrays)
    if whole and not isinstance(space, gymnasium.spaces.Box):
        return [steps.reshape(-1).astype(np.int64) for steps in arrays]
    return arrays


def _count(values: Any, name: str) -> int:
    try:
        return len(values)
    except TypeError:
        raise DataError(f"{name} must have one entry for each episode, found a single value") from None


def _is_one_episode(frames: Any, actions: Any) -> bool:
    """Whether frames[0] is a picture, not a clip. A grey clip and a channel-first picture can share a shape."""
    shape = as_array(frames[0], "frames").shape
    if len(shape) != 3:
        return len(shape) < 3
    if shape[-1] <= 4 or not has_channels(shape):
        return has_channels(shape)
    return actions is None or _count(actions, "actions") == len(frames) - 1


def _finite(values: Any, name: str) -> np.ndarray:
    array = as_array(values, name)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise DataError(f"{name} contain NaN or infinite values; repair or drop those steps")
    return array


def _episode(index: int, frames: np.ndarray, row: dict[str, Any]) -> Episode:
    for name in (name for name in SERIES if name in row):
        row[name] = np.atleast_1d(_finite(row[name], name))
        if (needed := len(row[name]) + 1 - SERIES[name]) != len(frames):
            raise DataError(
                f"episode {index}: {len(row[name])} {name} need {needed} frames, found {len(frames)}; "
                "an episode has one frame before each action and one after the last"
            )
    for name in ("terminated", "truncated"):
        if (flags := np.ravel(row.get(name, False)))[:-1].any():
            raise DataError(
                f"episode {index} goes on after it is {name} at step {flags.argmax()}; give each episode on its own, "
                "or padded to one length with 'lengths'"
            )
    return _assemble(frames, row)


def _assemble(frames: np.ndarray, row: Mapping[str, Any]) -> Episode:
    truth = {name.removeprefix(TRUTH_PREFIX): np.asarray(row[name]) for name in row if name.startswith(TRUTH_PREFIX)}
    return Episode(
        frames,
        **{name: row.get(name) for name in SERIES},
        terminated=bool(np.any(row.get("terminated", False))),
        truncated=bool(np.any(row.get("truncated", False))),
        truth=truth,
    )
