"""What a run keeps: the play that it has seen, so that it can learn further, and what it has made of it."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from partwise.core.boards import Layouts
from partwise.core.layers import Arrays
from partwise.core.progress import say
from partwise.core.schemas import Rules
from partwise.data.episodes import Episode
from partwise.methods.schema.given import given_in
from partwise.perception.palette import Palette
from partwise.perception.sprites import Sprites

MOST_STEPS, MOST_CELLS, MOST_CHANGES = 50_000, 250_000_000, 3_000_000
"""Of one recording. The last, which counts cells that change, ends the reading of noise and natural video."""

PIECE_CELLS = 2_000_000

Recording = list[dict[str, np.ndarray]]
"""Episodes, each with its `cells` [T+1,H,W], `actions`, `rewards`, and perhaps the entities that were `given`."""


@dataclass(frozen=True)
class Knowledge:
    sprites: Sprites
    rules: Rules
    actions: list[int]
    """Those that it has seen taken."""
    steps: int
    """That it was learned from."""
    explained: float | None
    """The share of the changes in those steps."""

    @cached_property
    def layouts(self) -> Layouts:
        return Layouts(*self.sprites.masks, self.rules.movers)


def as_recording(episodes: Iterable[Episode], palette: Palette, given_entities: bool) -> Recording:
    """As many of their steps as the limits allow."""
    recording, room = Recording(), np.array([MOST_STEPS, MOST_CELLS, MOST_CHANGES])
    for episode in (it for it in episodes if len(it)):
        pieces = [palette.cells(episode.frames[:1])]
        length = max(PIECE_CELLS // pieces[0].size, 1)
        for start in range(1, len(episode.frames), length):
            if room.min() > 0:
                pieces.append(piece := palette.cells(episode.frames[start : start + length]))
                room -= len(piece), piece.size, np.count_nonzero(np.diff(piece, axis=0, prepend=pieces[-2][-1:]))
        cells, series = np.concatenate(pieces), {"rewards": np.zeros(len(episode))} | episode.arrays()
        kept = {name: series[name][: len(cells) - 1].ravel() for name in ("actions", "rewards")} | {"cells": cells}
        recording.append(
            kept | ({"given": given_in(episode.truth, palette.pitch)[: len(cells)]} if given_entities else {})
        )
        if room.min() <= 0:
            say(f"the recording is too long or too busy to read whole; using its first {MOST_STEPS - room[0]:,} steps")
            break
    return recording


class Memory(Arrays):
    carries_over = True

    @property
    def palette(self) -> Palette:
        return Palette(self.arrays["colours"], int(self.arrays["pitch"][0]))

    @property
    def recordings(self) -> int:
        return sum(name.startswith("recording-") for name in self.arrays)

    def recording(self, number: int) -> Recording:
        episodes = dict[str, dict[str, np.ndarray]]()
        for key, values in np.load(io.BytesIO(self.arrays[f"recording-{number}"].tobytes())).items():
            episodes.setdefault(key.partition(".")[0], {})[key.partition(".")[2]] = values
        return list(episodes.values())

    def record(self, recording: Recording, palette: Palette) -> None:
        arrays = {f"{number}.{name}": values for number, it in enumerate(recording) for name, values in it.items()}
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
        self.arrays[f"recording-{self.recordings}"] = _as_array(file.getvalue())
        self.arrays |= {"colours": palette.colours, "pitch": np.array([palette.pitch])}

    @property
    def knowledge(self) -> Knowledge:
        return (
            _parse(self.arrays["knowledge"].tobytes())
            if "knowledge" in self.arrays
            else Knowledge(Sprites(), Rules(), [], 0, None)
        )

    def know(self, knowledge: Knowledge) -> None:
        sprites = knowledge.sprites
        stored = [
            sprites.shapes,
            sprites.kinds,
            sprites.speed,
            knowledge.rules.to_json(),
            knowledge.actions,
            knowledge.steps,
            knowledge.explained,
        ]
        self.arrays["knowledge"] = _as_array(json.dumps(stored).encode())


def _as_array(data: bytes) -> np.ndarray:
    return np.frombuffer(data, np.uint8).copy()


@lru_cache(4)
def _parse(stored: bytes) -> Knowledge:
    shapes, kinds, speed, rules, actions, steps, explained = json.loads(stored)
    sprites = Sprites([tuple(map(tuple, shape)) for shape in shapes], list(map(tuple, kinds)), speed)
    return Knowledge(sprites, Rules.from_json(rules), actions, steps, explained)
