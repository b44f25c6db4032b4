"""Fit the transformer to the replay, and the actor and critics to what it imagines."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from partwise.control.actor_critic import Dream
from partwise.core.layers import masked_mean, uniform_like
from partwise.dynamics.slot_transformer import WINDOW, Moment, as_cues
from partwise.methods.tisa.replay import Passage
from partwise.methods.tisa.units import bounded
from partwise.training.loop import Descent, finite_losses
from partwise.training.stages import GradientStage, constant

if TYPE_CHECKING:
    from partwise.methods.tisa.model import Imaginer

PASSAGES, LENGTH, STARTS_A_PASSAGE = 32, 16, 6
WEIGHTS = {"slots": 0.1, "reward": 1.0, "cost": 4.0, "discount": 1.0}
TOLD = 0.2
"""The share of passages in which the transformer is told the last reward and cost, and not the agent's guesses."""


class Learner:
    def __init__(self, model: "Imaginer", by_imagined_cost: bool) -> None:
        self.model, self.settings, self.by_imagined_cost = model, model.settings, by_imagined_cost

    def learn(self, rng: np.random.Generator) -> dict[str, float]:
        """A round's updates. Returns the means of the losses."""
        model, settings, losses = self.model, self.settings, dict[str, float]()
        for name, part, loss, steps, rate in (
            ("dynamics", model.dynamics, self._dynamics_loss, settings.dynamics_updates, settings.dynamics_rate),
            ("policy", model.policy, self._policy_loss, settings.policy_updates, settings.policy_rate),
        ):
            stage = GradientStage(name, part, lambda _: None, steps, rate, constant, 0.01, max_gradient_norm=2.0)
            descent, moments = Descent(stage, loss, rng.integers(2**31, size=1).tolist()), model.experience[name]
            descent.restore({key: torch.from_numpy(value) for key, value in moments.arrays.items()})
            part.train()
            terms = defaultdict[str, float](float)
            for step in range(steps):
                for term, value in finite_losses(name, descent.step(step, steps)).items():
                    terms[term if name == "policy" else f"{term} model"] += value / steps
            part.eval()
            moments.arrays, losses = {key: it.cpu().numpy() for key, it in descent.state().items()}, losses | terms
        return losses

    def _read(self, count: int, rng: np.random.Generator) -> tuple[Moment, Passage, Tensor]:
        """Moments [count,LENGTH], their passages with scaled signals, and each row's step as in `Replay.draw`."""
        model, scale = self.model, self.model.units.scale
        passages, steps = model.replay.draw(count, LENGTH, rng, model.device)
        passages = passages._replace(signals=passages.signals / scale, guesses=passages.guesses / scale[:2])
        told = (uniform_like(steps[:, :1]) < TOLD) | self.settings.trains_on_told
        feedback = torch.where(told[..., None], passages.signals[..., :2], passages.guesses)
        cues = as_cues(passages.actions, feedback, told) * (steps != 0)[..., None]
        return model.dynamics.read(passages.slots, cues), passages, steps

    def _dynamics_loss(self, rng: np.random.Generator) -> dict[str, Tensor]:
        (moments, passages, steps), dynamics = self._read(PASSAGES, rng), self.model.dynamics
        before, after = moments.at(np.s_[:, :-1]), Passage(*(it[:, 1:] for it in passages))
        nats = dynamics.next_signals(before, after.actions).surprise(after.signals)
        nats["slots"] = dynamics.next_slots(before, after.actions).surprise(after.slots)
        return {name: WEIGHTS[name] * masked_mean(it, steps[:, 1:] > 0) for name, it in nats.items()}

    def _policy_loss(self, rng: np.random.Generator) -> dict[str, Tensor]:
        model, settings, dream = self.model, self.settings, self._dream(self._starts(rng))
        if self.by_imagined_cost:
            cost = dream.signals[..., 1].mean() * model.units.greatest[1] * model.units.episode_length
            model.lagrangian.update(float(cost), settings.cost_aim, share=1 / settings.policy_updates)
        return model.policy.loss(dream, settings.discount, float(model.lagrangian.multiplier), settings.entropy)

    @torch.no_grad()
    def _starts(self, rng: np.random.Generator) -> Moment:
        """Replayed moments whose cache is warm, or that have no more past than it holds."""
        moments, passages, steps = self._read(max(self.settings.rollouts // STARTS_A_PASSAGE, 1), rng)
        warm = (torch.arange(LENGTH).to(steps) >= WINDOW - 2) | (steps[:, :1] == 0)
        usable = (warm & (steps >= 0) & (passages.signals[..., 2] == 0)).nonzero()
        picks = usable[rng.permutation(np.resize(rng.permutation(len(usable)), self.settings.rollouts))]
        return moments.at(tuple(picks.T))

    def _dream(self, moment: Moment) -> Dream:
        model, moments, steps = self.model, [moment], []
        for _ in range(self.settings.horizon):
            decision = model.policy.decide(moment.slots, model.context(moment))
            with torch.no_grad():
                actions = model.controls.features(model.controls.actions(decision.choices))
                signals = model.dynamics.next_signals(moment, actions).expected()
                slots = bounded(model.dynamics.next_slots(moment, actions).draw(None))
                moment = model.dynamics.advance(moment.cache, slots, model.own_cues(actions, signals))
            moments.append(moment)
            steps.append((signals, decision.log_chance, decision.entropy))
        seen = torch.stack([it.slots for it in moments]), torch.stack(list(map(model.context, moments)))
        return Dream(*seen, *map(torch.stack, zip(*steps, strict=True)))
