"""Everything that the agent has lived through, as latents: a row for each frame at which it decided."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from partwise.core.layers import Arrays

RECENCY = 1.5
"""Rows are drawn with a density that rises towards the latest, which show what the present policy meets."""


class Passage(NamedTuple):
    """Consecutive rows [...,T] of an episode. All but `slots` describe the decision that led to the row."""

    slots: Tensor
    """[...,T,K,1+D]."""
    actions: Tensor
    """[...,T,A] as features."""
    signals: Tensor
    """[...,T,3]: the reward, the cost and whether the world ended."""
    guesses: Tensor
    """[...,T,2]: the reward and cost that the agent expected. Like the signals, they are in the world's units."""

    @staticmethod
    def of(slots: Tensor, actions: Tensor, signals: Tensor, guesses: Tensor) -> Passage:
        """A whole episode, from T+1 slots and T of the others."""
        return Passage(slots, *(torch.cat([it.new_zeros(1, it.shape[1]), it]) for it in (actions, signals, guesses)))


class Replay(Arrays):
    def __len__(self) -> int:
        return len(self.arrays.get("slots", ()))

    def add(self, episodes: list[Passage]) -> None:
        if not (episodes := [it for it in episodes if len(it.slots) > 1]):
            return
        columns = {name: torch.cat(its).cpu().numpy() for name, *its in zip(Passage._fields, *episodes, strict=True)}
        columns["ends"] = len(self) + np.cumsum([len(it.slots) for it in episodes])
        self.arrays = {name: np.concatenate([self.arrays.get(name, it[:0]), it]) for name, it in columns.items()}

    def draw(self, count: int, length: int, rng: np.random.Generator, device: torch.device) -> tuple[Passage, Tensor]:
        """Passages [count,length], and each row's step in its episode; -1 past the end, where the last is repeated."""
        ends, picks = self.arrays["ends"], (len(self) * (1 - rng.random(count) ** RECENCY)).clip(max=len(self) - 1)
        episode = np.searchsorted(ends, picks, "right")
        first, end = np.r_[0, ends][episode, None], ends[episode, None]
        start = np.minimum(picks.astype(int)[:, None] - rng.integers(length, size=(count, 1)), end - length)
        rows = np.maximum(start, first) + np.arange(length)
        fields = (self.arrays[name][np.minimum(rows, end - 1)] for name in Passage._fields)
        *passages, steps = (torch.from_numpy(it).to(device) for it in (*fields, np.where(rows < end, rows - first, -1)))
        return Passage(*passages), steps
