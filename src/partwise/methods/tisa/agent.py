"""Act from frames alone, feeding the transformer its own guesses of reward and cost."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from partwise.core.errors import SettingsError
from partwise.core.settings import require_number
from partwise.dynamics.slot_transformer import as_cues
from partwise.methods.tisa.replay import Passage

if TYPE_CHECKING:
    from partwise.methods.tisa.model import Imaginer


class Pilot:
    """Decides for B episodes that start together, and keeps a log of them."""

    def __init__(self, model: Imaginer, count: int, seed: int) -> None:
        self.model, self.rng = model, torch.Generator().manual_seed(seed % 2**63)
        self.cache: Tensor | None = None
        self.cues = torch.zeros(count, model.dynamics.cue_size, device=model.device)
        self.log = list[tuple[Tensor, Tensor, Tensor]]()

    @torch.no_grad()
    def decide(self, frames: np.ndarray, infos: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """frames [B,...] -> actions [B,...]. Only the oracle preset reads the `infos`, for their truth."""
        model = self.model
        slots = model.units.slots(model.sight(frames, [info.get("truth") for info in infos]))
        self.moment = moment = model.dynamics.advance(self.cache, slots, self.cues)
        actions = model.controls.actions(model.policy.decide(slots, model.context(moment), self.rng).choices)
        self.cache = moment.cache
        self.log.append((slots, *self.took(model.controls.features(actions))))
        return actions.cpu().numpy()

    @torch.no_grad()
    def took(self, actions: Tensor, told: Sequence[float] | None = None) -> tuple[Tensor, Tensor]:
        """Note the features [B,A] of what follows the last decision. Returns them, and the guesses [B,2].

        `told` is the reward and the cost, with NaN for one that is not known.
        """
        scale, guesses = (
            self.model.units.scale[:2],
            self.model.dynamics.foresee(self.moment, actions).signals.expected(),
        )
        self.cues = self.model.own_cues(actions, guesses)
        if told is not None:
            known = scale.new_tensor([told]) / scale
            self.cues = as_cues(actions, known.where(known.isfinite(), guesses[:, :2]), True)
        return actions, guesses[:, :2] * scale

    def episodes(self, signals: Sequence[Sequence[Any]]) -> list[Passage]:
        """From what followed each decision in each episode."""
        slots, actions, guesses = (torch.stack(it, 1) for it in zip(*self.log, strict=True))
        return [
            Passage.of(slots[n, : len(it) + 1], actions[n, : len(it)], slots.new_tensor(it), guesses[n, : len(it)])
            for n, it in enumerate(signals)
            if it
        ]


class TisaAgent:
    """For one episode. Call it at every step: it holds each decision for as many steps as it did in training."""

    def __init__(self, model: Imaginer, seed: int) -> None:
        self.model, self.pilot, self.repeat = model, Pilot(model, 1, seed), int(model.units.repeat)
        self.held: Any = None
        self.since = list[tuple[Tensor | None, list[float]]]()

    def act(
        self,
        frame: np.ndarray,
        goal: Any = None,
        *,
        last_action: Any = None,
        reward: float | None = None,
        cost: float | None = None,
        truth: Any = None,
    ) -> Any:
        """Give the `last_action` if it was not the one returned, and the last `reward` and `cost` if they are known.

        Only the oracle preset reads the world's `truth`.
        """
        if goal is not None:
            raise SettingsError("this agent plays for reward and takes no goal picture; leave `goal` out")
        frames = self.model.as_batch(frame)
        if self.held is not None:
            taken = None if last_action is None else self.model.features_of([[last_action]])[0]
            known = {"reward": reward, "cost": cost}.items()
            told = [np.nan if it is None else require_number(name, float(it), float, -np.inf) for name, it in known]
            self.since.append((taken, told))
        if len(self.since) == self.repeat:
            self._review()
        if not self.since:
            self.pilot.log.clear()
            self.held = self.pilot.decide(frames, [{"truth": truth}])[0]
        return self.held.copy() if self.held.ndim else int(self.held)

    def _review(self) -> None:
        """Tell the pilot what the caller knew better about the steps since the last decision."""
        (taken, signals), self.since = zip(*self.since, strict=True), []
        told = None if np.isnan(sums := np.sum(signals, 0)).all() else sums.tolist()
        if told or any(it is not None for it in taken):
            chosen = self.pilot.log[-1][1]
            self.pilot.took(torch.stack([chosen if it is None else it for it in taken]).mean(0), told)
