"""What a perception or a dynamics must offer, whoever wrote it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from partwise.core.actions import ActionLayout, ActionRange
from partwise.core.objects import Objects

Loss = Callable[[np.random.Generator], dict[str, Tensor]]
"""Draws one batch with the generator and returns named scalar terms, which training adds up."""

Memory = Any
"""What a dynamics carries between steps: a tensor, `Objects` or a tuple of them, batch first."""


class Perception(Protocol):
    """Frames to objects. Also a `torch.nn.Module`, built with no arguments."""

    appearance_size: int

    def teach(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> Loss | None:
        """Study clips [T,H,W,3] uint8; return the loss to train on, if there is anything to train."""

    def __call__(self, frames: Tensor, masks: bool = False) -> Objects:
        """frames [B,H,W,3] uint8 -> Objects [B,K], in the pixels of `frames`."""


@dataclass(frozen=True)
class DynamicsSpec:
    """What a dynamics is built from."""

    appearance_size: int
    state_size: int
    actions: ActionLayout | ActionRange

    @property
    def layout(self) -> ActionLayout:
        """The actions, to a dynamics that needs discrete ones."""
        assert isinstance(self.actions, ActionLayout)
        return self.actions


@dataclass(frozen=True)
class Motion:
    """Why a dynamics predicted what it did, in terms that observed motion can teach directly."""

    moves: Tensor
    """[B,K]: the logit that each object moves."""
    shift: Tensor
    """[B,K,S]: its change of state if it does."""
    acted: Tensor | None = None
    """[B,K]: the log-probability that the action addresses it."""


@dataclass(frozen=True)
class Outcome:
    """What follows one action."""

    objects: Objects
    reward: Tensor | None = None
    cost: Tensor | None = None
    discount: Tensor | None = None
    motion: Motion | None = None


class Dynamics(Protocol):
    """Objects and an action to the next objects. Batched, on its own device, and differentiable."""

    def start(self, context: Objects, past_actions: Tensor | None = None) -> Memory:
        """context [B,C,K], past_actions [B,C-1,...] -> the memory after the last context frame."""

    def step(self, memory: Memory, action: Tensor, rng: torch.Generator | None = None) -> tuple[Memory, Outcome]:
        """action [B,...] -> the next memory and what happened."""


def unroll(dynamics: Dynamics, context: Objects, actions: Tensor, past_actions: Tensor | None = None) -> list[Outcome]:
    """context [B,C,K], actions [B,T,...] -> the outcome of each of the T actions."""
    memory, outcomes = dynamics.start(context, past_actions), []
    for action in actions.unbind(dim=1):
        memory, outcome = dynamics.step(memory, action, None)
        outcomes.append(outcome)
    return outcomes


def select(memory: Memory, index: Tensor) -> Memory:
    """The memories of the batch entries that `index` names."""
    return tuple(select(part, index) for part in memory) if isinstance(memory, tuple) else memory[index]
