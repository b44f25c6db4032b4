"""Slots have no fixed order, so two views of a scene must be paired up before they are compared."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from partwise.core.objects import Objects

UNPAIRED = 1e6
"""The cost of leaving a slot without a partner: more than any real pair's."""

NEARNESS = 1e-3
"""How much a squared unit of state counts beside appearance: just enough to tell look-alikes apart."""

BLOCK = 1_500_000
"""Pairs of slots compared at a time, so that they stay in the cache."""


def assign(cost: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """cost [...,K,K] and the rows and columns [...,K] in use -> [...,K]: each row's column in the cheapest pairing."""
    tables = np.where(rows[..., None] & columns[..., None, :], cost.clip(max=UNPAIRED / 100), UNPAIRED).astype(float)
    return np.reshape([linear_sum_assignment(table)[1] for table in tables.reshape(-1, *cost.shape[-2:])], rows.shape)


def pair_up(cost: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """cost [K,J] -> the rows and the columns of the cheapest pairs. Sooner than pay `limit`, both stay unpaired."""
    rows, columns = linear_sum_assignment(np.minimum(cost, limit))
    kept = cost[rows, columns] < limit
    return rows[kept], columns[kept]


def align(scene: Objects, reference: Objects, nearness: float = NEARNESS) -> Objects:
    """Reorder scene [...,J] so that its slot k is the object in slot k of reference [...,K]. Extra ones come last."""
    scene, reference = scene.pad(reference.slots), reference.pad(scene.slots)
    cost = torch.cdist(identity(reference, nearness), identity(scene, nearness)).square()
    order = assign(cost.cpu().numpy(), reference.present.cpu().numpy(), scene.present.cpu().numpy())
    return scene.reorder(torch.from_numpy(order).to(cost.device))


def identity(objects: Objects, nearness: float = NEARNESS) -> Tensor:
    """[..., K, D+S]: vectors that lie close together for the same object."""
    return torch.cat([objects.appearance, objects.state * nearness**0.5], dim=-1)


def paired_distances(first: Objects, second: Objects) -> Tensor:
    """[P,K], [Q,J] -> [P,Q]: squared state distance from each object in `first` to its likeness in `second`, summed."""
    keys, rows = identity(second).permute(1, 2, 0).contiguous(), []  # [J,F,Q]
    lengths = keys.square().sum(1).masked_fill(~second.present.T, UNPAIRED)[:, None]
    numbers = torch.arange(second.slots).to(keys)[:, None, None]
    size = max(BLOCK // (first.slots * second.present.numel()), 1)
    for block in (first[start : start + size] for start in range(0, len(first), size)):
        queries = identity(block).flatten(0, 1).expand(second.slots, -1, -1)
        unlike = torch.baddbmm(lengths, queries, keys, alpha=-2)  # [J,P·K,Q]
        # This is argmin(0), which torch takes several times as long over.
        likeness = unlike.sub_(unlike.amin(0)).sign_().mul_(second.slots).add_(numbers).amin(0).nan_to_num_().long()
        axes = zip(block.state.flatten(0, 1).T, second.state.permute(2, 1, 0), strict=True)
        apart = torch.stack([(ours[:, None] - theirs.gather(0, likeness)).square_() for ours, theirs in axes]).sum(0)
        rows.append((apart.unflatten(0, block.present.shape) * block.present[..., None]).sum(1))
    return torch.cat(rows)


def set_distances(first: Tensor, second: Tensor) -> Tensor:
    """Slots [P,K,1+D], [Q,J,1+D], each a presence and a latent -> [P,Q]. For scenes that need not hold the same things.

    Each thing on either side counts its distance to the nearest on the other, but no more than a stranger's.
    """
    rows, stranger = [], (first.shape[-1] - 1) ** 0.5
    for block in first.split(max(BLOCK // (first.shape[1] * second[..., 0].numel()), 1)):
        apart = torch.cdist(block[..., 1:].flatten(0, 1), second[..., 1:].flatten(0, 1))
        here, there = block[:, :, None, None, 0], second[..., 0]
        apart = torch.where(here * there > 0, apart.view(*block.shape[:2], *there.shape), stranger).clamp(max=stranger)
        rows.append((apart.amin(3) * here[..., 0]).sum(1) + (apart.amin(1) * there).sum(2))
    return torch.cat(rows)
