"""What each of NCS's stages learns from, worked out from the tracked recording when it is first needed."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.errors import DataError
from partwise.core.fitting import rarity
from partwise.core.graph import MASK_SIDE
from partwise.core.layers import device_of
from partwise.core.moves import Moves, isolate
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, Loss, unroll
from partwise.data.episodes import Episodes
from partwise.dynamics.losses import MOVED, aligned_losses
from partwise.methods.tracks import Tracks
from partwise.perception.action_frame import ActionFrame
from partwise.perception.entities import Entities
from partwise.perception.images import compressed, in_grey
from partwise.perception.tracking import perceive_clips

FEWEST_MOVES, DEGRADED_MOVES = 20, 3000
BLOCK = 2048
"""Frames that are turned into entities at a time."""


def coarse(masks: Tensor) -> Tensor:
    """[B,K,H,W] -> [B,K,MASK_SIDE,MASK_SIDE]."""
    return functional.adaptive_avg_pool2d(masks, MASK_SIDE)


class Recording:
    def __init__(
        self, perception: nn.Module, frame: ActionFrame, entities: Entities, episodes: Episodes, most_frames: int
    ) -> None:
        def perceive(frames: Tensor) -> Objects:
            slots = perception(frames, True)
            return replace(slots, masks=(255 * coarse(slots.masks)).round().byte())

        self.perception, self.frame, self.entities, self.device = perception, frame, entities, device_of(frame)
        self.tracks = Tracks(perceive, episodes, most_frames, self.device)

    @cached_property
    def slots(self) -> Objects:
        """[F,K], whose state is their position."""
        return replace(self.tracks.objects, masks=None)

    @cached_property
    def masks(self) -> np.ndarray:
        """[F,K,MASK_SIDE,MASK_SIDE] uint8."""
        assert self.tracks.objects.masks is not None
        return self.tracks.objects.masks.cpu().numpy()

    @cached_property
    def positions(self) -> np.ndarray:
        return self.slots.state.cpu().numpy()

    @cached_property
    def present(self) -> np.ndarray:
        return self.slots.present.cpu().numpy()

    @cached_property
    def actions(self) -> np.ndarray:
        return np.concatenate(self.tracks.episodes.vector_actions())

    @cached_property
    def width(self) -> float:
        """Of a typical object, as a share of the frame's longer side."""
        frame_size, areas = self.tracks.episodes.frame_size, self.masks.mean((2, 3), np.float32)[self.present] / 255
        return float(np.median(areas) * min(frame_size) / max(frame_size)) ** 0.5 if len(areas) else 1.0

    @cached_property
    def moves(self) -> Moves:
        """The steps in which one object, and no other, changed its place in the picture."""
        moves = isolate(self.tracks.step_frames, self.actions, self.positions, self.present, MOVED * self.width)
        if len(moves) < FEWEST_MOVES:
            raise DataError(
                f"only {len(moves)} steps move exactly one object, and {FEWEST_MOVES} are the least to learn from; "
                "record more picks that succeed, or train the slots longer, with a new --out"
            )
        return moves

    @torch.no_grad()
    def encoded(self) -> Objects:
        """[F,K]: the entities, as they are now found."""
        blocks = (self.slots[start : start + BLOCK] for start in range(0, len(self.slots), BLOCK))
        return Objects.cat([self.entities(block, self.frame.width) for block in blocks])

    def pick_error(self) -> float:
        """How far, in object widths, the point of a typical pick is from the state of the object that it moved."""
        picks = self.frame.pick(torch.from_numpy(self.moves.actions).to(self.device))
        return float((self.moves.ends(self.encoded().state)[:, 0] - picks).norm(dim=-1).median())

    def entity_loss(self, batch_size: int, rng: np.random.Generator) -> Loss:
        pairs, picks = self._partly_degraded(rng), self._later_picks()[self.moves.frames]
        moved = functional.one_hot(torch.from_numpy(self.moves.slot), pairs.slots).bool().to(self.device)
        # Picks at the top of a tall tower are few, and would be taken for outliers if they were drawn no more often.
        chances = rarity(self.moves.actions[:, : self.frame.axes]).cumsum()

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            drawn = torch.from_numpy(np.searchsorted(chances, chances[-1] * rng.random(batch_size))).to(self.device)
            return self.entities.loss(pairs[drawn], self.frame.width, moved[drawn], picks[drawn], rng)

        return loss

    def dynamics_loss(self, dynamics: Dynamics, batch_size: int) -> Loss:
        entities, points = self.encoded(), self.frame.points(torch.from_numpy(self.actions).to(self.device))
        frames = torch.from_numpy(self.tracks.step_frames).to(self.device)

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            drawn = torch.from_numpy(self.tracks.steps.draw(batch_size, rng)).to(self.device)
            pairs = entities[frames[drawn]]
            return aligned_losses(unroll(dynamics, pairs[:, :1], points[drawn, None]), pairs, pairs.state[:, 0])

        return loss

    def _partly_degraded(self, rng: np.random.Generator) -> Objects:
        """[N,2,K]: the slots before and after each move. In some they look as they would in a goal picture that was
        saved as a JPEG, or in grey.
        """
        pairs, frames = self.slots[self.moves.frames], [it for episode in self.tracks.episodes for it in episode.frames]
        jpeg, grey = np.array_split(rng.permutation(len(pairs))[: min(len(pairs) // 2, DEGRADED_MOVES)], 2)
        for moves, end, degrade in ((jpeg, 1, partial(compressed, rng=rng)), (grey, 0, in_grey), (grey, 1, in_grey)):
            copies = [degrade(frames[number])[None] for number in self.moves.frames[moves, end]]
            found, clean = perceive_clips(self.perception, copies, self.device), pairs[moves, end]
            distances = torch.cdist(clean.state, found.state).masked_fill(~found.present[:, None], torch.inf)
            distance, nearest = distances.min(-1)
            pairs.appearance[moves, end] = found.reorder(nearest).appearance
            pairs.present[moves, end] = clean.present & (distance < MOVED * self.width)
        return pairs

    def _later_picks(self) -> Tensor:
        """[F,K,S]: the point at which each object is next picked from where it stands; NaN if it never is."""
        picks = np.full((*self.present.shape, self.frame.axes), np.nan, np.float32)
        actions = torch.from_numpy(self.moves.actions).to(self.device)
        picks[self.moves.frames[:, 0], self.moves.slot] = self.frame.pick(actions).cpu().numpy()
        for before, after in self.tracks.step_frames[::-1].tolist():
            shift = np.linalg.norm(self.positions[after] - self.positions[before], axis=1)
            still = self.present[before] & self.present[after] & (shift < MOVED * self.width / 2)
            picks[before, still] = picks[after, still]
        return torch.from_numpy(picks).to(self.device)
