"""Perceive whole clips, and keep each object in one slot from frame to frame."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from partwise.core.matching import assign
from partwise.core.objects import Objects
from partwise.core.progress import progress

BATCH_PIXELS, BATCHES_A_BLOCK = 64 * 50 * 50, 16
JUMP_COST = 30
"""Between consecutive frames, a jump across a fifth of the frame counts about as much as a clearly different colour.
It is not squared, or several objects each moving a little would explain one long jump."""


def in_batches(clips: Iterable[np.ndarray], device: torch.device) -> Iterator[Tensor]:
    """The frames of clips [T,H,W,3], end to end, as batches that are small enough for the cache."""
    batch: list[np.ndarray] = []
    for frame in (frame for clip in clips for frame in clip):
        batch.append(frame)
        if len(batch) * frame.shape[0] * frame.shape[1] >= BATCH_PIXELS * (1 if device.type == "cpu" else 16):
            yield torch.from_numpy(np.stack(batch)).to(device)
            batch = []
    if batch:
        yield torch.from_numpy(np.stack(batch)).to(device)


@torch.no_grad()
def perceive_clips(perceive: Callable[[Tensor], Objects], clips: Sequence[np.ndarray], device: torch.device) -> Objects:
    """Objects [F,K] for all F frames of the clips, end to end."""
    blocks, found, done = list[Objects](), list[Objects](), 0
    with progress("perceiving", sum(map(len, clips))) as update:
        for frames in in_batches(clips, device):
            found.append(perceive(frames))
            update(done := done + len(frames))
            # Many small results left among the network's large temporaries would keep the heap from being reused.
            if len(found) == BATCHES_A_BLOCK:
                blocks, found = [*blocks, Objects.cat(found)], []
    return Objects.cat(blocks + found)


def track(objects: Objects, lengths: Sequence[int]) -> Objects:
    """Reorder the slots of Objects [F,K], clips of `lengths` end to end, so that each follows one object."""
    # A few frames with a crowd of false objects must not make every frame wide.
    slots = max(int(np.quantile(objects.present.sum(-1).cpu().numpy(), 0.995, method="higher")), 1)
    appearance, state, present = (it.cpu().numpy() for it in (objects.appearance, objects.state, objects.present))
    looks, kept = appearance.shape[-1], np.argsort(~present, kind="stable")[:, :slots]
    orders, starts = np.empty_like(kept), set(np.cumsum([0, *lengths]).tolist())
    for frame, found in enumerate(kept):
        key, there = np.concatenate([appearance[frame], state[frame]], axis=-1)[found], present[frame, found]
        if frame in starts:
            last_seen, known = key.copy(), there.copy()
        change = (last_seen[:, None] - key) ** 2
        cost = change[..., :looks].sum(-1) + JUMP_COST * change[..., looks:].sum(-1) ** 0.5
        order = assign(cost, known, there)
        orders[frame] = found[order]
        # A slot remembers its object while that is hidden.
        seen = there[order]
        last_seen[seen], known = key[order[seen]], known | seen
    return objects.reorder(torch.from_numpy(orders).to(objects.present.device))
