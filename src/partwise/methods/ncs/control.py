"""From a trained NCS's pictures and tensors to its controllers, and back."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from scipy.spatial.distance import cdist

from partwise.control.constraints import Controller, Scene
from partwise.control.goals import NO_OBJECTS, Cost, costs_of
from partwise.control.monolithic import MonolithicSearch
from partwise.control.mpc import Mpc
from partwise.control.plans import Plan, Unmet
from partwise.control.rearranger import MOVES_AN_OBJECT, Goal, Rearranger
from partwise.control.solver import ConstraintSolver
from partwise.core.errors import DataError
from partwise.core.matching import pair_up
from partwise.core.objects import Objects
from partwise.core.progress import say
from partwise.data.frames import as_frame
from partwise.methods.ncs.recording import coarse
from partwise.perception.images import in_grey, is_grey

if TYPE_CHECKING:
    from partwise.methods.ncs.model import Ncs

GREY_GOAL = (
    "the goal picture is grey, so it cannot tell apart objects that differ only in colour, and does not show those as "
    "bright as the table; they may be swapped or left where they are"
)
UNLIKE_ANY = 1e3


class Control:
    def __init__(self, model: Ncs) -> None:
        self.model, self.settings, self.graph, self.width = model, model.settings, model.graph, float(model.frame.width)
        self.actions = model.signature.range
        self.solver = ConstraintSolver(self.graph, model.obstruction.holds, self._locate, self.actions, self.settings)
        self._told_of_grey = False
        self.controller: Controller = self.solver
        if self.settings.planner == "mpc":
            self.controller = self._mpc(model.signature.frame_size)
        elif self.settings.planner == "monolithic":
            self.controller = MonolithicSearch(model.scene_graph.arrays, self.graph, self.actions)

    def agent(self, seed: int) -> Rearranger:
        return Rearranger(self._read_goal, self.solver, self.controller, float(self.model.entities.type_noise), seed)

    def plan(self, frame: Any, picture: Any) -> Plan:
        agent, goal = self.agent(seed=0), self._read_goal(picture)
        constraints = agent.constraints(scene := goal.see(frame), goal)
        moves = agent.imagine(scene, constraints)
        states = np.array([scene.states, *(move.states for move in moves)])
        gaps, last = constraints.gaps(states[-1]), replace(scene, states=states[-1])
        reasons = dict.fromkeys(constraints.absent.tolist(), "the scene has no such object")
        for slot in np.flatnonzero(gaps).tolist():
            reasons[constraints.partner[slot]] = self.controller.explain(last, constraints, slot)
        shown_at = self._pixels(constraints.goal.spots, picture).tolist()

        start = self.model.perceive(as_frame(frame)[None])[[0] * len(moves), : len(scene)]
        spots = scene.spots + self._locate(states[1:]) - self._locate(scene.states)
        return Plan(
            self._stacked([move.action for move in moves]),
            replace(start, position=torch.from_numpy(self._pixels(spots, frame)), state=torch.from_numpy(states[1:])),
            float(gaps.sum()) + len(constraints.absent),
            len(constraints.absent),
            [Unmet(tuple(shown_at[number]), reason) for number, reason in sorted(reasons.items())],
        )

    def descend(self, frame: Any, cost: Cost) -> Plan:
        """Take the best sampled actions for as long as they lower the cost."""
        scenes = self.model.perceive(as_frame(frame)[None]).to(self.model.device)
        if not scenes.present.any():
            raise DataError(NO_OBJECTS.format("start"))
        mpc, rng, actions = self._mpc(as_frame(frame).shape[:2]), np.random.default_rng(0), list[np.ndarray]()
        first = least = float(costs_of(cost, scenes)[0])
        while least != 0 and len(actions) < MOVES_AN_OBJECT * scenes.slots:
            best, future, reached = mpc.search(scenes[-1], cost, rng)
            # A gain far below those so far is noise, and not worth a longer plan.
            if reached != 0 and least - reached <= 0.02 * (first - least):
                break
            scenes, actions, least = Objects.cat([scenes, future]), [*actions, *best], reached
        return Plan(self._stacked(actions), scenes[1:].to("cpu"), least)

    def _mpc(self, frame_size: tuple[int, int]) -> Mpc:
        simulator = self.model.simulator(frame_size)
        return Mpc(simulator, self.model.optimiser, self.graph, self.actions, self.model.device)

    def _read_goal(self, picture: Any) -> Goal:
        if not len(scene := self._see(picture)):
            raise DataError(NO_OBJECTS.format("goal"))
        return Goal(scene, self._see_in_grey if is_grey(as_frame(picture)) else self._see)

    def _see(self, frame: Any) -> Scene:
        frame, by_mask = as_frame(frame), self.settings.nodes_from == "masks"
        objects = self.model.perceive(frame[None], masks=by_mask)
        found, spots = objects.present[0].numpy(), (objects.position[0].numpy() + 0.5) / max(frame.shape[:2])
        scene = Scene(objects.appearance[0].numpy(), objects.state[0].numpy(), spots / self.width)
        if objects.masks is not None:
            scene = replace(scene, states=self.graph.states[self.graph.bind_masks(coarse(objects.masks)[0].numpy())])
        return scene[found]

    def _see_in_grey(self, frame: Any) -> Scene:
        """Colour tells best where objects are, but their types must compare with those of a grey goal."""
        if is_grey(as_frame(frame)):
            return self._see(frame)
        if not self._told_of_grey:
            say(GREY_GOAL)
            self._told_of_grey = True
        scene, grey = self._see(frame), self._see(in_grey(as_frame(frame)))
        types, (rows, columns) = np.full_like(scene.types, UNLIKE_ANY), pair_up(cdist(scene.spots, grey.spots), 0.5)
        types[rows] = grey.types[columns]
        return replace(scene, types=types)

    def _locate(self, states: np.ndarray) -> np.ndarray:
        return self.model.frame.locate(torch.from_numpy(states).to(self.model.device)).cpu().numpy() / self.width

    def _pixels(self, spots: np.ndarray, frame: Any) -> np.ndarray:
        return spots * self.width * max(as_frame(frame).shape[:2]) - 0.5

    def _stacked(self, actions: list[np.ndarray]) -> np.ndarray:
        return np.array(actions, np.float32).reshape(-1, self.actions.size)
