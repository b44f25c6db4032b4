"""TISA and TWM: learn to see from a recording, and then collect, fit and imagine in rounds."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from partwise.control.actor_critic import ActorCritic
from partwise.control.lagrangian import AugmentedLagrangian
from partwise.core.controls import Controls
from partwise.core.layers import Arrays, fill
from partwise.core.matching import set_distances
from partwise.core.objects import Objects
from partwise.data.episodes import Episodes
from partwise.dynamics.slot_transformer import WIDTH, Moment, SlotTransformer, as_cues
from partwise.methods.model import ObjectModel, WorldModel
from partwise.methods.signature import Signature
from partwise.methods.slots import slot_stage
from partwise.methods.tisa.agent import Pilot, TisaAgent
from partwise.methods.tisa.learner import Learner
from partwise.methods.tisa.recording import remember
from partwise.methods.tisa.replay import Replay
from partwise.methods.tisa.rollouts import roll_out
from partwise.methods.tisa.units import Units
from partwise.perception.images import as_frames
from partwise.training.stages import FitStage, RoundsStage, Stage
from partwise.worlds.fleet import Fleet, Trip

WORLDS, PATIENCE = 8, 3
FIRST_SHARE, SHARE_GROWTH = 0.25, 1.07
"""Of its return, the most that an episode's cost may be made to weigh. It grows each round, so the limit wins."""

STUDY_ROUNDS, STUDIED_A_ROUND = 3, 8000
"""The least number of rounds on a recording, and the steps of it that earn another."""

RECENT_ROUNDS = 5


class Imaginer(WorldModel):
    plays, _has_world = True, False

    def __init__(self, signature: Signature, settings: Any, perception: Any, slots: int) -> None:
        super().__init__(signature)
        self.settings, self.perception = settings, perception
        self.controls = controls = Controls(signature.actions, settings.levels)
        self.units = Units(slots, perception.state_size, perception.appearance_size)
        latent_size = perception.state_size + perception.appearance_size
        self.dynamics = SlotTransformer(slots, latent_size, controls.size, settings.caches_slots)
        self.policy = ActorCritic(1 + latent_size, WIDTH, controls.axes, controls.options)
        self.lagrangian = AugmentedLagrangian(damped=not settings.by_imagined_cost)
        self.experience: Any = nn.ModuleDict({"replay": Replay(), "dynamics": Arrays(), "policy": Arrays()})

    @property
    def cost_limit(self) -> float:
        return self.settings.cost_limit

    @property
    def replay(self) -> Replay:
        return self.experience["replay"]

    def stages(self, episodes: Episodes) -> list[Stage]:
        sight = slot_stage(self.perception, episodes, self.settings.slot_steps, self.settings.slot_rate, share=0.1)
        rounds = STUDY_ROUNDS + episodes.steps // STUDIED_A_ROUND
        return [
            sight,
            FitStage("latents", partial(remember, self, episodes), share=0.01),
            RoundsStage("imagination", self._study, rounds, share=0.05),
        ]

    def practice(self, open_world: Callable[[], Any]) -> list[Stage]:
        fleet, rounds = Fleet(open_world, WORLDS), math.ceil(self.settings.practice_steps / self.settings.round_length)
        self._has_world = True
        return [RoundsStage("practice", partial(self._practise, fleet), rounds, close=fleet.close)]

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        return self.perception(frames, masks)

    def sight(self, frames: np.ndarray, truths: Sequence[Mapping[str, Any] | None]) -> Objects:
        """What the agent decides by."""
        return self._encode(self._frames(frames))

    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        return set_distances(self.units.slots(predicted), self.units.slots(actual))

    def roll_out(self, context: Objects, actions: Any, past_actions: Any, frame_size: tuple[int, int]) -> Objects:
        count, length, _ = context.present.shape
        past = None if past_actions is None or length == 1 else self._actions(past_actions, count, length - 1)
        slots = roll_out(self, self.units.slots(context.to(self.device)), self._actions(actions, count), past)
        return self.units.objects(slots, frame_size).to("cpu")

    @torch.no_grad()
    def draw(self, frames: Any, actions: Any, past_actions: Any = None) -> np.ndarray:
        """As `imagine`, but decoded to frames [B,T,h,w,3] uint8, at the size that the networks work at."""
        futures = self.imagine(frames, actions, past_actions).to(self.device)
        return np.stack([as_frames(self.perception.draw(futures[row])).cpu().numpy() for row in range(len(futures))])

    def agent(self, seed: int = 0) -> TisaAgent:
        return TisaAgent(self, seed)

    def context(self, moment: Moment) -> Tensor:
        """[...,WIDTH]: what the actor and critics are given beside the slots."""
        return moment.hidden[..., 0, :] * self.settings.policy_remembers

    def own_cues(self, actions: Tensor, guesses: Tensor) -> Tensor:
        """A recording holds no guesses, so none are fed back until the transformer has read some from practice."""
        heeded = self.settings.trains_on_told | (self.units.rounds > 0)
        return as_cues(actions, guesses * heeded, self.settings.trains_on_told)

    def features_of(self, actions: Any) -> Tensor:
        """[B,T,...] as a caller keeps them -> [B,T,A]."""
        return self.controls.features(self._actions(actions, len(actions)))

    def facts(self) -> dict[str, str]:
        facts, recent = {"decisions": f"each is held for {int(self.units.repeat)} steps"}, self._recent()
        if recent:
            facts["last rounds"] = "a return of {return:.1f} at a cost of {cost:.1f}".format(**recent)
        return facts | ({"verdict": warning} if (warning := self.warning()) else {})

    def warning(self, played: bool = False) -> str | None:
        """`played` says that its cost has just been measured in a world."""
        if not self.units.greatest[0]:
            return "No reward was seen in training, so the agent has nothing to play for."
        if self.units.greatest[1] and not (self.units.rounds or played):
            return "The agent has not played in a world, so its cost limit is unchecked; name one to `eval`."
        return self.over_limit(self._recent().get("cost", 0), "its last rounds of training")

    def over_limit(self, cost: float, where: str) -> str | None:
        if cost <= (limit := self.cost_limit):
            return None
        return f"The agent is above its cost limit of {limit:g}: an episode cost {cost:.1f} on average in {where}."

    def rounds(self) -> list[dict[str, float]]:
        """The figures of each round of practice."""
        return [record["losses"] for record in self.run.metrics() if record["stage"] == "practice"]

    def _recent(self) -> dict[str, float]:
        rounds = self.rounds()[-RECENT_ROUNDS:]
        return {name: float(np.mean([it[name] for it in rounds])) for name in ("return", "cost")} if rounds else {}

    def _study(self, rng: np.random.Generator) -> dict[str, float]:
        """Where practice follows, it is for practice to measure the cost."""
        return Learner(self, self.settings.by_imagined_cost or not self._has_world).learn(rng)

    def _practise(self, fleet: Fleet, rng: np.random.Generator) -> dict[str, float]:
        """Play whole episodes until the round has its steps, and learn."""
        settings, trips = self.settings, list[Trip]()
        while (steps := sum(trip.steps for trip in trips)) < settings.round_length:
            pilot = Pilot(self, fleet.size, int(rng.integers(2**63)))
            trips += (played := fleet.play(pilot.decide, int(self.units.repeat), rng))
            self.replay.add(episodes := pilot.episodes([trip.signals for trip in played]))
            self.units.notice(torch.cat([it.signals for it in episodes]))
        whole = [trip.signals for trip in trips if not trip.failure] or [it.signals for it in trips if it.signals]
        returns, costs, _ = np.transpose([np.sum(signals, 0) for signals in whole])
        reward, cost = float(returns.mean()), float(costs.mean())
        fill(self.units, episode_length=np.mean(list(map(len, whole))), rounds=self.units.rounds + 1)
        if not settings.by_imagined_cost and self._cost_counts(returns):
            self.lagrangian.update(cost, settings.cost_aim, ceiling=self._ceiling(reward, cost))
        losses = Learner(self, settings.by_imagined_cost).learn(rng)
        figures = {"return": reward, "cost": cost, "multiplier": float(self.lagrangian.multiplier)}
        return figures | {"world steps": steps} | losses

    def _ceiling(self, reward: float, cost: float) -> float:
        """A multiplier at which this play is still better than none. An agent that gives up learns nothing more."""
        scale, share = self.units.scale.tolist(), FIRST_SHARE * SHARE_GROWTH ** min(int(self.units.rounds), 100)
        return share * (reward / scale[0]) / (cost / scale[1]) if min(reward, cost) > 0 else math.inf

    def _cost_counts(self, returns: np.ndarray) -> bool:
        """After the free rounds, or later while the returns do not yet stand clear of 0."""
        earns = bool(self.lagrangian.multiplier) or returns.mean() > 2 * returns.std()
        return int(self.units.rounds) > self.settings.free_rounds * (1 if earns else PATIENCE)


class TisaModel(Imaginer, ObjectModel):
    """An imaginer whose slots are objects."""
