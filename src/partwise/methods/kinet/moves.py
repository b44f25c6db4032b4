"""How the bodies of a recording moved, measured by laying each one's look over its look in the next frame."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from partwise.core.errors import DataError
from partwise.core.keypoints import Keypoints, all_turns, best_turn, unlikeness, wrapped
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics
from partwise.dynamics.losses import info_nce
from partwise.methods.pushes import draw_hits_first

MOST_TURN, MOST_MOVE = math.radians(80), 2.0
UNLIKE, NEARNESS = 0.15, 0.02
"""A body that looks more unlike itself than this after a push was seen wrongly, or is partly hidden."""

BLOCK = 256
TURN_WEIGHT, CONTRAST_WEIGHT, CONTACT_WEIGHT = 0.3, 0.02, 0.03
LEAST_MOVE, TEMPERATURE = 0.02, 0.02


@dataclass(frozen=True)
class Moves:
    """N pushes: first the hits whose outcome could be measured, then the misses."""

    scenes: Objects
    before: Tensor
    """[N]: into `scenes`."""
    pushes: Tensor
    """[N,4]."""
    changes: Tensor
    """[N,K,3] of each keypoint's state."""
    hits: int

    @staticmethod
    def measure(scenes: Objects, ends: np.ndarray, pushes: Tensor, hits: int) -> Moves:
        """ends [N,2] are the scenes before and after pushes [N,4], of which the first `hits` changed the picture."""
        before, after = torch.from_numpy(ends).to(pushes.device).T
        blocks = zip(before[:hits].split(BLOCK), after[:hits].split(BLOCK), strict=True)
        measured, sure = map(torch.cat, zip(*(_follow(scenes[old], scenes[new]) for old, new in blocks), strict=True))
        if not sure.any():
            raise DataError("no object could be followed through a push; train the slots for longer, or record more")
        changes = torch.cat([measured, measured.new_zeros(len(ends) - hits, *measured.shape[1:])])
        kept = torch.cat([sure, sure.new_ones(len(ends) - hits)])
        return Moves(scenes, before[kept], pushes[kept], changes[kept], int(sure.sum()))

    def losses(self, dynamics: Dynamics, batch_size: int, rng: np.random.Generator) -> dict[str, Tensor]:
        drawn = draw_hits_first(batch_size, self.hits, len(self.before), rng)
        scenes = self.scenes[self.before[drawn]]
        slots = max(int(scenes.present.sum(1).max()), 1)
        scenes, actual = scenes[:, :slots], self.changes[drawn, :slots]
        motion = dynamics.step(dynamics.start(scenes[:, None]), self.pushes[drawn])[1].motion
        assert motion is not None
        predicted = motion.shift
        share, weights = Keypoints(scenes).share, actual.new_tensor([1, 1, TURN_WEIGHT])
        error = (((predicted - actual) * weights).square().sum(-1) + 1e-5).sqrt()
        # A graph's embedding is what happened to all of its bodies together.
        hits = np.flatnonzero(drawn < self.hits)
        ours, theirs = ((change * weights * share[..., None]).sum(1)[hits] for change in (predicted, actual))
        moved = (actual * weights).norm(dim=-1) > LEAST_MOVE
        surprise = functional.binary_cross_entropy_with_logits(motion.moves, moved.float(), reduction="none")
        return {
            "forward": (error * share).sum(1).mean(),
            "contrastive": CONTRAST_WEIGHT * info_nce(ours, theirs, TEMPERATURE),
            # Without this, a run may settle on "nothing moves", from where no gradient leads away.
            "contact": CONTACT_WEIGHT * (surprise * share).sum(1).mean(),
        }


def _follow(before: Objects, after: Objects) -> tuple[Tensor, Tensor]:
    """[B,K], [B,K] -> each keypoint's change of state [B,K,3], and whether all of a scene's were found again [B]."""
    old, new = Keypoints(before), Keypoints(after)
    distance = (old.centre[..., None] - new.centre[:, None]).abs()
    unlike = (old.look[:, :, None, :, 0] - new.look[:, None, :, :, 0]).abs().square().sum(-1)
    partner = (unlike + NEARNESS * distance).masked_fill(~after.present[:, None], math.inf).argmin(-1)
    new = Keypoints(after.reorder(partner))
    turns = (new.turn - old.turn)[..., None] + all_turns(partner.device)
    twist, unlike = best_turn(unlikeness(old.look, new.look), wrapped(turns).abs() < MOST_TURN)
    turned, moved = wrapped(new.turn - old.turn + twist), new.centre - old.centre
    sure = ((unlike < UNLIKE) & (moved.abs() < MOST_MOVE)) | ~before.present
    return old.change_by(moved, turned) * before.present[..., None], sure.all(1)
