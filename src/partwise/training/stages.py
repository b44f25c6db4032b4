"""A method is a list of stages."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import nn

from partwise.core.protocols import Loss

Schedule = Callable[[float], float]
"""The share of the steps that is done -> the share of the learning rate to use."""


def constant(done: float) -> float:
    return 1.0


def falling(done: float) -> float:
    return 1.05 - done


def one_cycle(done: float) -> float:
    return done / 0.1 if done < 0.1 else (1 + math.cos(math.pi * (done - 0.1) / 0.9)) / 2


def halving(warm_up: float, half_life: float) -> Schedule:
    return lambda done: min(done / warm_up, 1) * 0.5 ** (done / half_life)


@dataclass(frozen=True)
class GradientStage:
    """Adam steps on the parameters of one part."""

    name: str
    part: nn.Module
    prepare: Callable[[np.random.Generator], Loss | None]
    """Called when the stage starts or resumes. None means that the part needs no gradient steps."""
    steps: int
    learning_rate: float
    schedule: Schedule = one_cycle
    weight_decay: float = 0.0
    max_gradient_norm: float | None = None
    share: float = 1.0
    """Its part of a budget in minutes, relative to the other stages."""
    memory: float = 0.999
    """Adam's second decay rate."""


@dataclass(frozen=True)
class FitStage:
    """A computation in one piece, which leaves its result in the model's buffers."""

    name: str
    fit: Callable[[], None]
    share: float = 0.0
    """The part of a budget in minutes that earlier stages leave for it."""


@dataclass(frozen=True)
class RoundsStage:
    """Rounds of collecting in a world and learning from it, each of which leaves its result in the model's buffers."""

    name: str
    round: Callable[[np.random.Generator], dict[str, float]]
    """Returns figures for the learning curves."""
    steps: int
    share: float = 1.0
    close: Callable[[], None] = lambda: None
    """Frees what the rounds keep open between them."""


Stage = GradientStage | FitStage | RoundsStage
