"""The one gradient loop."""

import copy
import math
import time
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from partwise.core.errors import RunError
from partwise.core.protocols import Loss
from partwise.training.stages import GradientStage


def finite_losses(stage: str, terms: Mapping[str, Tensor]) -> dict[str, float]:
    losses = {name: term.item() for name, term in terms.items()}
    if broken := [name for name, value in losses.items() if not math.isfinite(value)]:
        raise RunError(
            f"{stage}: the loss is not finite in its term {broken[0]!r}; the last good checkpoint is kept, "
            "but try a new run at a lower rate"
        )
    return losses


class Descent:
    """A stage's optimiser. A step depends only on the weights, this state and (seed, step), so resuming is exact."""

    def __init__(self, stage: GradientStage, loss: Loss, seed: list[int]) -> None:
        self.stage, self.loss, self.seed = stage, loss, seed
        self.parameters = [parameter for parameter in stage.part.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.AdamW(
            self.parameters, betas=(0.9, stage.memory), weight_decay=stage.weight_decay, fused=True
        )

    def step(self, step: int, total: int) -> dict[str, Tensor]:
        """Take step number `step` of `total`; return the terms of the loss."""
        self.optimiser.param_groups[0]["lr"] = self.stage.learning_rate * self.stage.schedule((step + 0.5) / total)
        rng = np.random.default_rng([*self.seed, step])
        torch.default_generator.manual_seed(int(rng.integers(2**63)))  # for parts that use dropout or the like
        terms = self.loss(rng)
        self.optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if self.stage.max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.stage.max_gradient_norm, foreach=True)
        self.optimiser.step()
        return {name: term.detach() for name, term in terms.items()}

    def steps_within(self, seconds: float) -> int:
        """How many steps fit in `seconds`, found by timing a few and then undoing them."""
        weights, deadline = copy.deepcopy(self.stage.part.state_dict()), time.monotonic() + seconds
        durations = list[float]()
        while len(durations) < 3 or sum(durations[1:]) < min(seconds / 20, 10):
            started = time.monotonic()
            for term in self.step(len(durations), 1000).values():
                term.item()  # waits for the device
            durations.append(time.monotonic() - started)
        self.stage.part.load_state_dict(weights)
        self.optimiser.state.clear()
        return max(1, int((deadline - time.monotonic()) / np.median(durations[1:])))

    def state(self) -> dict[str, Tensor]:
        moments = self.optimiser.state_dict()["state"]
        return {f"{index}.{name}": value for index in moments for name, value in moments[index].items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        saved = self.optimiser.state_dict()
        saved["state"] = {}
        for key, value in state.items():
            index, name = key.split(".")
            if value.ndim:  # fused Adam reads a moment in its parameter's memory order, such as channels-last
                value = torch.empty_like(self.parameters[int(index)]).copy_(value)
            saved["state"].setdefault(int(index), {})[name] = value
        self.optimiser.load_state_dict(saved)
