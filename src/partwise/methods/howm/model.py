"""The default HOWM: learn slots from motion, track them through the recording, and learn dynamics on the tracks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from partwise.control.agent import Agent
from partwise.control.goals import Cost, picture_cost, require_one_aim
from partwise.control.plans import Plan
from partwise.control.search import BeamSearch, Mistake
from partwise.core.errors import DataError, SettingsError
from partwise.core.matching import align, paired_distances
from partwise.core.objects import Objects
from partwise.core.plugins import resolve
from partwise.core.protocols import Dynamics, DynamicsSpec, Loss, unroll
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.data.frames import as_frame
from partwise.dynamics.action_gnn import ActionGnn
from partwise.dynamics.binding import ActionAttention, Broadcast
from partwise.dynamics.located import Located
from partwise.dynamics.losses import SIGMA
from partwise.dynamics.transitions import FlatNetwork
from partwise.methods.howm.ruler import Ruler
from partwise.methods.howm.tracks import rollout_loss, transitions, variation
from partwise.methods.model import ObjectModel
from partwise.methods.signature import DiscreteActionSettings, Signature
from partwise.methods.slots import slot_stage
from partwise.methods.tracks import Tracks
from partwise.perception.motion_slots import MotionSlots
from partwise.perception.tiles import Tiles
from partwise.training.stages import FitStage, GradientStage, Stage

PERCEPTIONS = {"motion-slots": MotionSlots, "tiles": Tiles}
DYNAMICS = {
    "action-gnn": ActionGnn,
    "unbound-gnn": partial(ActionGnn, binding=Broadcast),
    "flat": partial(ActionGnn, transition=FlatNetwork),
}
PLANNERS = {"beam": BeamSearch}


@dataclass(frozen=True)
class HowmSettings(DiscreteActionSettings):
    perception: str = setting("motion-slots", f"One of {', '.join(PERCEPTIONS)}, or your own as my_package:MyPart.")
    dynamics: str = setting("action-gnn", f"One of {', '.join(DYNAMICS)}, or your own.")
    planner: str = setting("beam", f"One of {', '.join(PLANNERS)}, or your own.")
    slot_steps: int = setting(1000, "Gradient steps for the slots. 0, with `init`, keeps that run's slots.")
    slot_learning_rate: float = setting(8e-3, "Adam's peak learning rate for the slots.")
    dynamics_steps: int = setting(2000, "Gradient steps for the dynamics.")
    dynamics_learning_rate: float = setting(6e-3, "Adam's peak learning rate for the dynamics.")
    batch_size: int = setting(96, "Rollouts in each step of the dynamics.", least=1)
    horizon: int = setting(2, "Steps in each of those rollouts.", least=1)
    state_noise: float = setting(0.05, "Noise on their starting positions, in typical moves.")
    tracked_frames: int = setting(50_000, "The most frames that the dynamics learns from; it bounds memory.", least=2)

    def build(self, signature: Signature) -> Howm:
        return Howm(self, signature)


class Howm(ObjectModel):
    variation: Tensor

    def __init__(self, settings: HowmSettings, signature: Signature) -> None:
        super().__init__(signature)
        self.settings = settings
        self.perception = resolve("perception", settings.perception, PERCEPTIONS)()
        self.ruler = Ruler()
        spec = DynamicsSpec(self.perception.appearance_size, 2, signature.layout)
        self.dynamics = resolve("dynamics", settings.dynamics, DYNAMICS)(spec)
        self.planner = resolve("planner", settings.planner, PLANNERS)()
        self.register_buffer("variation", torch.tensor(0.0))

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        return self.ruler(self.perception(frames, masks))

    def simulator(self, frame_size: tuple[int, int]) -> Dynamics:
        return Located(self.dynamics, self.ruler.locate, max(frame_size))

    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        return paired_distances(predicted, actual) * (0.5 / SIGMA**2)

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, tracks = self.settings, Tracks(self.perception, episodes, self.settings.tracked_frames, self.device)

        def measure_tracks() -> None:
            self.ruler.fit(transitions(tracks))
            self.variation.fill_(variation(tracks))

        def dynamics_loss(rng: np.random.Generator) -> Loss:
            rollouts = settings.horizon, settings.batch_size, settings.state_noise
            return rollout_loss(tracks, self.dynamics, self.ruler, *rollouts)

        return [
            slot_stage(self.perception, episodes, settings.slot_steps, settings.slot_learning_rate, share=1.5),
            FitStage("tracks", measure_tracks),
            GradientStage(
                "dynamics",
                self.dynamics,
                dynamics_loss,
                settings.dynamics_steps,
                settings.dynamics_learning_rate,
                weight_decay=0.05,
                max_gradient_norm=2.0,
            ),
        ]

    def can(self, ability: str) -> bool:
        return self._attention() is not None if ability == "binding" else super().can(ability)

    @torch.no_grad()
    def binding(self, objects: Objects) -> Tensor:
        """Objects [B,K] -> [B,N,K]: which slot each library object's actions go to."""
        if (attention := self._attention()) is None:
            raise SettingsError("this model's dynamics does not bind actions to slots")
        return attention.matrix(objects.to(self.device)).cpu()

    def plan(self, frame: Any, goal: Any = None, *, cost: Cost | None = None) -> Plan:
        """Actions that lead from `frame` to the picture `goal`, or to the least `cost` that the search finds."""
        plan = self._plan(frame, self.glance(frame), goal, cost)
        return replace(plan, objects=plan.objects.to("cpu"))

    def agent(self, seed: int = 0) -> Agent:
        """Something to `act` for one episode."""
        return Agent(self.glance, self._plan, self._idle_actions, seed)

    def _plan(self, frame: Any, scene: Objects, goal: Any, cost: Cost | None, mistakes: Sequence[Mistake] = ()) -> Plan:
        require_one_aim(goal, cost)
        cost, missing = (cost, 0) if cost is not None else self._picture_cost(scene, self.glance(goal))
        actions = torch.from_numpy(self._addressing(scene)).to(self.device)
        plan = self.planner(self.simulator(as_frame(frame).shape[:2]), scene, actions, cost, mistakes)
        return replace(plan, remaining_cost=plan.remaining_cost + missing, missing=missing)

    def _picture_cost(self, scene: Objects, goal: Objects) -> tuple[Cost, int]:
        """The cost of goal [J] for scene [K], and how many of the goal's objects the scene lacks."""
        if not (goal.present.any() and scene.present.any()):
            raise DataError("no objects were found in the start or in the goal; give pictures like those trained on")
        places = align(goal, scene)[: scene.slots]
        wanted = scene.present & places.present
        if self.can("binding"):
            # Aligning pairs up whatever is left over. Strangers look unalike and answer to different actions.
            ours, theirs = self.binding(Objects.stack([scene, places])).bool().to(self.device)
            unalike = (scene.appearance - places.appearance).norm(dim=-1) > self.variation
            wanted &= ~(unalike & (ours | theirs).any(0) & ~(ours & theirs).any(0))
        return picture_cost(places, wanted), int(goal.present.sum() - wanted.sum())

    def _addressing(self, scene: Objects) -> np.ndarray:
        """The known actions that address an object of scene [K]."""
        known = self.signature.layout.known()
        if not self.can("binding"):
            return known
        return known[self.binding(scene[None])[0].any(-1).numpy()[self.signature.layout.object_of(known)]]

    @torch.no_grad()
    def _idle_actions(self, scene: Objects, satisfied: bool) -> np.ndarray:
        """At the goal, those that disturb the scene least; when stuck, any that may change it."""
        known = self.signature.layout.known()
        if not satisfied:
            return addressing if len(addressing := self._addressing(scene)) else known
        copies = scene[None, None][torch.zeros(len(known), dtype=torch.long)]
        after = unroll(self.dynamics, copies, torch.from_numpy(known).to(self.device)[:, None])[0].objects
        change = (after.state - scene.state).norm(dim=-1).sum(-1).cpu().numpy()
        return known[change == change.min()]

    def _attention(self) -> ActionAttention | None:
        return next((part for part in self.dynamics.modules() if isinstance(part, ActionAttention)), None)
