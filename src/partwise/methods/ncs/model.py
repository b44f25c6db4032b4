"""NCS's settings, parts and stages."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from partwise.control.goals import Cost, require_one_aim
from partwise.control.monolithic import scene_graph
from partwise.control.plans import Plan
from partwise.control.rearranger import Rearranger
from partwise.control.sampling import CrossEntropyMethod
from partwise.control.solver import Remedies, one_way
from partwise.core.errors import DataError, SettingsError, unknown
from partwise.core.graph import TransitionGraph
from partwise.core.layers import Arrays
from partwise.core.matching import paired_distances
from partwise.core.objects import Objects
from partwise.core.plugins import resolve
from partwise.core.progress import say
from partwise.core.protocols import Dynamics, DynamicsSpec, Loss
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.dynamics.located import Located
from partwise.dynamics.obstruction import Obstruction
from partwise.dynamics.sparse_transformer import SparseTransformer
from partwise.methods.model import ObjectModel
from partwise.methods.ncs.control import Control
from partwise.methods.ncs.graph import learn_graph
from partwise.methods.ncs.recording import Recording
from partwise.methods.signature import ContinuousActionSettings, Signature
from partwise.methods.slots import slot_stage
from partwise.perception.action_frame import ActionFrame
from partwise.perception.entities import TYPE_SIZE, Entities
from partwise.perception.motion_slots import MotionSlots
from partwise.training.stages import FitStage, GradientStage, Stage

PERCEPTIONS = {"motion-slots": partial(MotionSlots, lifted=True)}
DYNAMICS = {"sparse-transformer": SparseTransformer}
CHOICES = {"planner": ("constraints", "mpc", "monolithic"), "nodes_from": ("states", "masks")}
MAX_NODES, MAX_AXES = 1024, 6


@dataclass(frozen=True)
class NcsSettings(ContinuousActionSettings, Remedies):
    perception: str = setting("motion-slots", f"One of {', '.join(PERCEPTIONS)}, or your own as my_package:MyPart.")
    dynamics: str = setting("sparse-transformer", f"One of {', '.join(DYNAMICS)}, or your own.")
    planner: str = setting("constraints", "'constraints', or a baseline: 'mpc' or 'monolithic'.")
    nodes: int = setting(64, "The most nodes in the transition graph.", least=2)
    nodes_from: str = setting("states", "Cluster and bind the entities' 'states' or their 'masks'.")
    clean_graph: bool = setting(True, "Use only steps that move one object, and give an edge its median action.")
    slot_steps: int = setting(1800, "Gradient steps for the slots. 0, with `init`, keeps that run's; likewise below.")
    entity_steps: int = setting(1500, "Gradient steps for types and states.")
    obstruction_steps: int = setting(500, "Gradient steps for learning what is in the way of a move.")
    dynamics_steps: int = setting(1200, "Gradient steps for the transformer that predicts.")
    slot_learning_rate: float = setting(8e-3, "Adam's peak learning rate for the slots.")
    entity_learning_rate: float = setting(1e-2, "Adam's peak learning rate for types and states.")
    learning_rate: float = setting(4e-3, "Adam's peak learning rate for the other parts.")
    batch_size: int = setting(64, "Transitions in each step of the entities; the dynamics takes twice that.", least=2)
    tracked_frames: int = setting(30_000, "The most frames that are learned from after the slots.", least=2)
    samples: int = setting(200, "For MPC and for a cost: actions sampled in each round.", least=2)
    rounds: int = setting(5, "Rounds of that sampling.", least=1)
    elite: float = setting(0.025, "The share of the samples that the next round's Gaussian is fitted to.")
    spread_floor: float = setting(0.01, "Added to that Gaussian's spread, as a share of half of the actions' range.")
    horizon: int = setting(1, "Actions in each sample.", least=1)

    def signature(self, episodes: Episodes) -> Signature:
        signature = super().signature(episodes)
        if (size := signature.range.size) % 2 or not 4 <= size <= 2 * MAX_AXES:
            raise DataError(
                f"the recording's actions have {size} numbers; ncs needs a pick point and then a displacement or a "
                f"drop point, of 2 to {MAX_AXES} numbers each"
            )
        return signature

    def build(self, signature: Signature) -> Ncs:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(f"value of {name}", getattr(self, name), choices)
        if self.nodes > MAX_NODES:
            raise SettingsError(f"nodes must be at most {MAX_NODES}, not {self.nodes}")
        return Ncs(self, signature)

    def optimiser(self) -> CrossEntropyMethod:
        return CrossEntropyMethod(self.samples, self.rounds, self.elite, self.spread_floor, self.horizon)


class Ncs(ObjectModel):
    def __init__(self, settings: NcsSettings, signature: Signature) -> None:
        super().__init__(signature)
        self.settings, self.optimiser, axes = settings, settings.optimiser(), signature.range.size // 2
        self.perception = resolve("perception", settings.perception, PERCEPTIONS)()
        self.frame = ActionFrame(axes)
        self.entities = Entities(self.perception.appearance_size, axes)
        self.obstruction = Obstruction(axes)
        self.stored_graph, self.scene_graph = Arrays(), Arrays()
        self.dynamics = resolve("dynamics", settings.dynamics, DYNAMICS)(DynamicsSpec(TYPE_SIZE, axes, signature.range))

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        return self.entities(self.perception(frames, masks), self.frame.width)

    def simulator(self, frame_size: tuple[int, int]) -> Dynamics:
        return Located(self.dynamics, self.frame.locate, max(frame_size), self.frame.points)

    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        return paired_distances(predicted, actual)

    def can(self, ability: str) -> bool:
        return bool(self.stored_graph.arrays) if ability == "graph" else super().can(ability)

    @property
    def graph(self) -> TransitionGraph:
        if not self.stored_graph.arrays:
            raise SettingsError("this run has no transition graph yet; let its training finish")
        return TransitionGraph(**self.stored_graph.arrays)

    def on_top(self, objects: Objects) -> np.ndarray:
        """Objects [...,K] -> [...,K,K] bool: [a,b] says that b cannot be lifted because a is on top of it."""
        states, present = objects.state.cpu().numpy(), objects.present.cpu().numpy()
        offsets = states[..., None, :] - states[..., None, :, :]
        return one_way(self.obstruction.holds, offsets) & present[..., None] & present[..., None, :]

    def plan(self, frame: Any, goal: Any = None, *, cost: Cost | None = None) -> Plan:
        """Actions that lead from `frame` to the picture `goal`, or to the least `cost` that sampling finds."""
        require_one_aim(goal, cost)
        return Control(self).plan(frame, goal) if cost is None else Control(self).descend(frame, cost)

    def agent(self, seed: int = 0) -> Rearranger:
        """Something to `act` for one episode."""
        return Control(self).agent(seed)

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings = self.settings
        recording = Recording(self.perception, self.frame, self.entities, episodes, settings.tracked_frames)

        def fit_picks() -> None:
            if settings.entity_steps:
                moves = recording.moves
                self.frame.fit_picks(moves.actions, moves.ends(recording.positions)[:, 0], recording.width)
            elif recording.pick_error() > 1:
                raise DataError(
                    "the parent run's states do not fit this recording's picks, perhaps for other units or another "
                    "camera; give entity_steps, with a new --out"
                )

        def obstruction_loss(rng: np.random.Generator) -> Loss | None:
            return self.obstruction.teach(recording.moves, recording.encoded().state.cpu().numpy(), recording.present)

        def dynamics_loss(rng: np.random.Generator) -> Loss:
            return recording.dynamics_loss(self.dynamics, 2 * settings.batch_size)

        entity_loss, entity_rate = partial(recording.entity_loss, settings.batch_size), settings.entity_learning_rate
        descend = partial(GradientStage, learning_rate=settings.learning_rate, weight_decay=0.05, max_gradient_norm=2.0)
        return [
            slot_stage(self.perception, episodes, settings.slot_steps, settings.slot_learning_rate, share=5),
            FitStage("moves", fit_picks, share=1.5),
            descend("entities", self.entities, entity_loss, settings.entity_steps, learning_rate=entity_rate),
            descend("obstruction", self.obstruction, obstruction_loss, settings.obstruction_steps, share=0.1),
            FitStage("graph", partial(self._fit_graph, recording)),
            descend("dynamics", self.dynamics, dynamics_loss, settings.dynamics_steps),
        ]

    @torch.no_grad()
    def _fit_graph(self, recording: Recording) -> None:
        """Also all else that is fitted once types and states are final."""
        settings, entities, moves = self.settings, recording.encoded(), recording.moves
        states = entities.state.cpu().numpy()
        self.entities.calibrate(moves.ends(entities.appearance).cpu().numpy())
        self.frame.fit_states(moves.actions, moves.ends(states)[:, 1], moves.ends(recording.positions)[:, 1])
        graph = learn_graph(
            recording, states, self.obstruction, settings.nodes, settings.nodes_from, settings.clean_graph
        )
        self.stored_graph.arrays = graph.arrays()
        say(f"the transition graph has {len(graph.states)} nodes and {np.count_nonzero(graph.counts):,} edges")
        if settings.planner == "monolithic":
            steps = recording.tracks.step_frames
            self.scene_graph.arrays = scene_graph(graph.bind(states), recording.present, steps, recording.actions)
