"""See a frame in the light of the goal picture.

One frame alone may not tell two objects that touch from one. But an object is what moves as one piece: a blob that both
pictures show is one object, and any other blob is shared out among the objects that are still unaccounted for.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from partwise.control.graph_goals import Aim, aim_bodies, pair_bodies
from partwise.control.graph_mpc import require_objects
from partwise.core.errors import DataError
from partwise.core.objects import Objects
from partwise.perception.images import is_grey
from partwise.perception.regrouping import blobs_of, share_out

if TYPE_CHECKING:
    from partwise.methods.kinet.model import Kinet

SURELY_THE_SAME, ANOTHER_OBJECT, HALF_HIDDEN = 0.15, 0.5, 1.0
"""Unlikenesses. The last is allowed to an object of the goal once it has been found in the scene."""

CELL_RADIUS, SURPRISE = 0.3, 0.2
"""Widths: how far an object reaches beyond its keypoints, and about how far it strays from where it was expected."""


@dataclass(frozen=True)
class _View:
    image: Tensor  # [3,H,W]
    masks: Tensor  # [J,H,W]
    keypoints: Objects  # [K], body after body in the order of the masks


class Lookout:
    @torch.no_grad()
    def __init__(self, model: Kinet, frame: Any, goal: Any) -> None:
        self.model, self._partners = model, torch.empty(0)
        start, (image, parts) = self._blobs(*self._segment(frame)), self._segment(goal)
        blobs = self._blobs(image, parts)
        require_objects(blobs.keypoints, "goal")
        require_objects(start.keypoints, "start")
        if is_grey(model.as_batch(goal)) and not is_grey(model.as_batch(frame)):
            raise DataError("the goal picture is grey, but objects and their turns are told by colour; use colour")
        # The goal's other blobs are split at their seams, or by the start's colours if that shows more objects.
        ours, theirs = _unsettled(blobs, start)
        masks = torch.cat([blobs.masks[~ours], parts[blobs_of(parts)[ours].any(0)]])
        if ours.any() and len(masks) < len(start.masks):
            shared = share_out(image, blobs.masks[ours], start.image, start.masks[theirs])
            masks = torch.cat([blobs.masks[~ours], shared])
        self.goal, self._limits = self._view(image, masks), np.full(len(masks), ANOTHER_OBJECT)

    @torch.no_grad()
    def __call__(self, frame: Any, expected: Objects | None) -> tuple[Objects, Aim]:
        view, goal, settings = self._blobs(*self._segment(frame)), self.goal, self.model.settings
        ours, theirs = _unsettled(view, goal)
        if ours.any() and theirs.sum() > 1:
            distances = None if expected is None else self._distances(expected)[theirs]
            shared = share_out(view.image, view.masks[ours], goal.image, goal.masks[theirs], distances)
            view = self._view(view.image, torch.cat([view.masks[~ours], shared]))
        if settings.keypoints:
            view = self._view(view.image, view.masks, settings.keypoints)
        scene = self.model.located(view.keypoints, self.model.as_batch(frame).shape[1:3])
        weights = settings.turn_weight, settings.detour_weight, settings.tolerance
        pairs = pair_bodies(scene, goal.keypoints, self._limits)
        self._limits[pairs.theirs] = HALF_HIDDEN
        aim = aim_bodies(scene, goal.keypoints, pairs, self.model.habits.corners, *weights)
        assert aim.partners is not None
        self._partners = aim.partners
        return scene, aim

    def _distances(self, expected: Objects) -> Tensor:
        """[J,H,W]: how surprising each of the goal's objects would be at each pixel."""
        surprises = torch.full_like(self.goal.masks, 2.0)  # for one that was not seen, everywhere alike
        for number, surprise in enumerate(surprises):
            if len(places := expected.state[self._partners == number, :2]):
                nearest = torch.cdist(places, self.model.keypoints.table.flatten(0, 1)).amin(0).view_as(surprise)
                surprise.copy_(((nearest - CELL_RADIUS).relu() / SURPRISE).square().clamp(max=9))
        return surprises

    def _segment(self, frame: Any) -> tuple[Tensor, Tensor]:
        (image,), (masks,) = self.model.segment(torch.tensor(self.model.as_batch(frame), device=self.model.device))
        return image, masks[masks.amax((1, 2)) > 0.5]

    def _blobs(self, image: Tensor, parts: Tensor) -> _View:
        return self._view(image, (blobs_of(parts).float() @ parts.flatten(1)).unflatten(1, image.shape[1:]))

    def _view(self, image: Tensor, masks: Tensor, count: int = 0) -> _View:
        return _View(image, masks, self.model.keypoints(image[None], masks[None], self.model.frame, count)[0])


def _unsettled(first: _View, second: _View) -> tuple[Tensor, Tensor]:
    """[J] bool for each view: the masks that have no sure likeness in the other."""
    pairs = pair_bodies(first.keypoints, second.keypoints, SURELY_THE_SAME)
    ours, theirs = (it.masks.new_ones(len(it.masks), dtype=torch.bool) for it in (first, second))
    ours[pairs.ours], theirs[pairs.theirs] = False, False
    return ours, theirs
