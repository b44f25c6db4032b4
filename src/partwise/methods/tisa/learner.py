"""Fit the transformer to the replay, and the actor and critics to what it imagines."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from partwise.control.actor_critic import Course, Decision
from partwise.core.layers import masked_mean, uniform_like
from partwise.dynamics.slot_transformer import Moment, as_cues
from partwise.methods.tisa.replay import Passage
from partwise.methods.tisa.units import bounded
from partwise.training.loop import Descent, finite_losses
from partwise.training.stages import GradientStage, falling

if TYPE_CHECKING:
    from partwise.methods.tisa.model import Imaginer

PASSAGES, LENGTH, WARMING, STARTS_A_PASSAGE = 16, 16, 4, 4
WEIGHTS = {"slots": 0.12, "reward": 1.0, "cost": 4.0, "outlook": 4.0, "discount": 1.0}
IMAGINED_COST = 0.1
"""What dreams count for in the cost critic, beside the replay. In a dream, a danger that leaves the view is gone."""

TOLD = 0.2
"""The share of passages in which the transformer is told the last reward and cost, and not the agent's guesses."""


class Learner:
    def __init__(self, model: Imaginer, by_imagined_cost: bool) -> None:
        self.model, self.settings, self.by_imagined_cost = model, model.settings, by_imagined_cost

    def learn(self, rng: np.random.Generator) -> dict[str, float]:
        """A round's updates. Returns the means of the losses."""
        model, settings, losses = self.model, self.settings, dict[str, float]()
        for name, part, loss, steps, rate in (
            ("dynamics", model.dynamics, self._dynamics_loss, settings.dynamics_updates, settings.dynamics_rate),
            ("policy", model.policy, self._policy_loss, settings.policy_updates, settings.policy_rate),
        ):
            stage = GradientStage(
                name, part, lambda _: None, steps, rate, falling, 0.01, max_gradient_norm=2.0, memory=0.98
            )
            descent, moments = Descent(stage, loss, rng.integers(2**31, size=1).tolist()), model.experience[name]
            descent.restore({key: torch.from_numpy(value) for key, value in moments.arrays.items()})
            part.train()
            terms = defaultdict[str, float](float)
            for step in range(steps):
                for term, value in finite_losses(name, descent.step(step, steps)).items():
                    terms[term] += value / steps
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
        before, after, lived = moments.at(np.s_[:, :-1]), Passage(*(it[:, 1:] for it in passages)), steps[:, 1:] > 0
        forecast = dynamics.foresee(before, after.actions)
        nats = forecast.signals.surprise(after.signals) | {"slots": forecast.slots.surprise(after.slots)}
        losses = {name: masked_mean(it, lived) for name, it in nats.items()}
        if self.settings.grounds_cost:
            losses["outlook"] = dynamics.outlook_surprise(before, after.actions, after.signals[..., 1].where(lived, -1))
        return {f"{name} model": WEIGHTS[name] * loss for name, loss in losses.items()}

    def _policy_loss(self, rng: np.random.Generator) -> dict[str, Tensor]:
        model, settings = self.model, self.settings
        with torch.no_grad():
            moments, passages, steps = self._read(max(settings.rollouts // STARTS_A_PASSAGE, 1), rng)
        # A moment's cache is warm after a few steps, or where its episode has no more past.
        warm = (torch.arange(LENGTH).to(steps) >= WARMING) | (steps[:, :1] == 0)
        usable = (warm & (steps >= 0) & (passages.signals[..., 2] == 0)).nonzero()
        starts = usable[np.resize(rng.permutation(len(usable)), settings.rollouts)]
        dream, decisions = self._dream(moments.at(tuple(starts.T)))
        if self.by_imagined_cost:
            cost = dream.signals[..., 1].mean() * model.units.greatest[1] * model.units.episode_length
            model.lagrangian.update(float(cost), settings.cost_aim, share=1 / settings.policy_updates)
        multiplier = float(model.lagrangian.multiplier)
        losses = model.policy.loss(dream, decisions, settings.discount, multiplier, settings.entropy)
        if settings.grounds_cost:
            seen = moments.slots, model.context(moments), passages.signals[:, 1:]
            real, lived = Course(*(it.transpose(0, 1) for it in seen)), (warm[:, :-1] & (steps[:, 1:] > 0)).T
            losses["real cost critic"] = model.policy.real_cost_loss(real, lived, settings.discount)
            losses["cost critic"] = IMAGINED_COST * losses["cost critic"]
        return losses

    def _dream(self, moment: Moment) -> tuple[Course, Decision]:
        model, moments, decisions, signals = self.model, [moment], list[Decision](), list[Tensor]()
        for _ in range(self.settings.horizon):
            decisions.append(model.policy.decide(moment.slots, model.context(moment)))
            with torch.no_grad():
                actions = model.controls.features(model.controls.actions(decisions[-1].choices))
                forecast = model.dynamics.foresee(moment, actions)
                signals.append(forecast.signals.expected())
                slots = bounded(forecast.slots.draw(None))
                moments.append(
                    moment := model.dynamics.advance(moment.cache, slots, model.own_cues(actions, signals[-1]))
                )
        series = [it.slots for it in moments], list(map(model.context, moments)), signals
        return Course(*map(torch.stack, series)), Decision(*map(torch.stack, zip(*decisions, strict=True)))
