"""What a push does to keypoints on rigid bodies.

The keypoints nearest to the push feel it along their outlines and pass messages, all along the push's own axes. Each
then proposes a point of contact, where that goes, and how firmly. Every body makes the rigid move that best fits those
proposals while dragging its area the least, which is how friction acts. So a shape of any length turns as it should.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.keypoints import RAYS, Keypoints, as_complex, heading
from partwise.core.layers import each, mlp
from partwise.core.objects import Objects
from partwise.core.protocols import Motion, Outcome
from partwise.dynamics.keypoint_graph import KeypointGraph

NEAREST, FEELING, TOUCH_WIDTH = 8, 4, 32
"""So many keypoints around a push pass messages, and the nearest of them feel it."""


@dataclass(frozen=True)
class _Push:
    """Each field is [B,1]."""

    start: Tensor
    ahead: Tensor
    length: Tensor
    side: Tensor
    """-1 if it is seen in a mirror. A mirrored push has the mirrored outcome, so that doubles the lessons."""

    @staticmethod
    def of(action: Tensor, mirror_some: bool) -> _Push:
        start, travel = as_complex(action[:, None, :2]), as_complex(action[:, None, 2:])
        side = torch.randint(2, start.shape) * 2.0 - 1 if mirror_some else torch.ones(start.shape)
        return _Push(start, heading(travel.angle()), travel.abs(), side.to(action))

    def along(self, vectors: Tensor) -> Tensor:
        """[B,...] complex -> [B,...,2] along and across the push."""
        turned = vectors.flatten(1) * self.ahead.conj()
        return torch.stack([turned.real, turned.imag * self.side], dim=-1).view(*vectors.shape, 2)

    def back(self, pairs: Tensor) -> Tensor:
        """[B,N,2] -> [B,N]: the inverse of `along`."""
        return torch.complex(pairs[..., 0], pairs[..., 1] * self.side) * self.ahead


class RigidPushes(nn.Module):
    """An action is a push [4], as `PushFrame` gives it."""

    def __init__(self, width: int, rounds: int, edges: str) -> None:
        super().__init__()
        self.footing = mlp(4, 16, 2)
        self.touch = mlp(7, TOUCH_WIDTH, TOUCH_WIDTH)
        self.embed = mlp(TOUCH_WIDTH + 9, width, width)
        self.graph = KeypointGraph(4, 6, width, rounds, edges)
        self.propose = mlp(width, width, 5)
        self.drag = nn.Parameter(torch.zeros(2))

    def start(self, context: Objects, past_actions: Tensor | None = None) -> Objects:
        return context[:, -1]

    def step(self, memory: Objects, action: Tensor, rng: torch.Generator | None = None) -> tuple[Objects, Outcome]:
        scene, push = Keypoints(memory), _Push.of(action, mirror_some=self.training)
        distance = (scene.place - push.start - 0.5 * push.length * push.ahead).abs()
        chosen = distance.masked_fill(~memory.present, math.inf).topk(min(NEAREST, memory.slots), largest=False).indices
        near, inertia = Keypoints(memory.reorder(chosen)), self._inertia(scene)

        nodes, pairs = self._nodes(near, push, inertia.gather(1, chosen).sqrt()), _pairs(near)
        edges = torch.cat([push.along(near.place[:, None] - near.place[..., None]), pairs], dim=-1)
        proposal = each(self.propose, self.graph(nodes, edges, self.graph.adjacency(pairs, near.objects.present)))

        contact, shift = near.arm + 0.3 * push.back(proposal[..., :2]), 0.5 * push.back(proposal[..., 2:4])
        firmness = (2 * proposal[..., 4] - 2).clamp(-12, 4).exp()
        weights = scene.same_body.take_along_dim(chosen[:, None], dim=2) * firmness[:, None]
        moved, turned = _fit_rigid_moves(contact, contact + shift, weights, inertia)
        motion = Motion((weights.sum(-1) + 1e-9).log() + 1, scene.change_by(moved, turned))
        after = replace(memory, state=memory.state + motion.shift)
        return after, Outcome(after, motion=motion)

    def outline(self, keypoints: Keypoints) -> tuple[Tensor, Tensor]:
        """As `Keypoints.outline`, but where the body meets the table: a camera also sees its top and its sides."""
        points, normals = keypoints.outline
        view = torch.cat([torch.view_as_real(normals), torch.view_as_real(points) / 5], dim=-1)
        return points + 0.3 * as_complex(each(self.footing, view)), normals

    def adjacency(self, objects: Objects) -> Tensor:
        """[B,K] -> [B,K,K]."""
        return self.graph.adjacency(_pairs(Keypoints(objects)), objects.present)

    def _nodes(self, near: Keypoints, push: _Push, radius: Tensor) -> Tensor:
        """For keypoints [B,N], nearest first, on bodies of that radius -> [B,N,width]."""
        points, normals = self.outline(Keypoints(near.objects[:, :FEELING]))
        ahead, aside = push.along(points - push.start[..., None]).split(1, dim=-1)
        beyond = ahead - push.length[..., None, None]
        sights = [2 * ahead, 2 * beyond, 4 * aside, 4 * aside.abs(), push.along(normals), normals.abs()[..., None]]
        felt = each(self.touch, torch.cat(sights, dim=-1)).amax(2)
        count = radius.shape[1]
        facts = [
            functional.pad(felt, (0, 0, 0, count - felt.shape[1])),
            push.along(near.place - push.start),
            push.along(near.arm / radius),
            push.length[..., None].expand(-1, count, 1),
            radius.tanh()[..., None],
            # The camera's view is not the same from every side.
            torch.stack([push.ahead.real, push.ahead.imag, push.side], dim=-1).expand(-1, count, -1),
        ]
        return each(self.embed, torch.cat(facts, dim=-1))

    def _inertia(self, scene: Keypoints) -> Tensor:
        """[B,K]: the squared radius at which friction holds each keypoint's body."""
        between, within = self.drag.exp()
        spread = between * scene.arm.abs().square() + within * scene.feature("area")[..., 0] / 6
        return (scene.same_body * (scene.share * spread)[:, None]).sum(-1) + 1e-4


def _pairs(keypoints: Keypoints) -> Tensor:
    """[B,K] -> [B,K,K,4]: whether two are on one body, their distance, and the room between their outlines."""
    towards, same = keypoints.place[:, None] - keypoints.place[..., None], keypoints.same_body
    ray = ((towards.angle() - keypoints.turn[..., None]) * (RAYS / math.tau)).round().long() % RAYS
    reach, distance = keypoints.feature("rays").gather(2, ray), towards.abs()
    room = (distance - reach - reach.mT).clamp(0, 2)
    return torch.stack([same.float(), distance.clamp(max=3), room, (-4 * room).exp() * ~same], dim=-1)


def _fit_rigid_moves(sources: Tensor, targets: Tensor, weights: Tensor, inertia: Tensor) -> tuple[Tensor, Tensor]:
    """Least squares: points [B,N] around their bodies' centres go to their targets, while an area of weight 1 stays.

    weights [B,K,N] is each point's for each keypoint's body. Returns [B,K] each: its centre's move, and its turn.
    """
    terms = torch.stack([sources, targets, sources.conj() * targets], dim=-1)
    sums = weights @ torch.view_as_real(terms).flatten(2)
    source, target, overlap = as_complex(sums.unflatten(2, (3, 2))).unbind(2)
    total = 1 + weights.sum(-1)
    turned = (inertia + overlap - source.conj() * target / total).angle()
    return (target - heading(turned) * source) / total, turned
