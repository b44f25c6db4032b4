"""What must be empty for a move. Edges of the transition graph ignore bystanders; this does not."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import device_of, mlp
from partwise.core.moves import Moves
from partwise.core.protocols import Loss
from partwise.core.transformer import FAR, encode_offsets

BATCH, DRAWS = 512, 3
RARE = -2.0
"""The log of how much rarer than by chance an offset must be at the ends of moves, to count as in the way."""


class Obstruction(nn.Module):
    """An entity is in the way of a place if moves hardly ever start or end with a bystander at that offset.

    That finds a taken place, and an entity on top, and knows of neither.
    """

    def __init__(self, axes: int) -> None:
        super().__init__()
        self.log_ratio = mlp(2 * axes + 2, 48, 48, 1)

    @torch.no_grad()
    def holds(self, offsets: np.ndarray) -> np.ndarray:
        """An entity's state minus a place [...,S] -> [...] bool: whether it is in the way. NaN is not."""
        near = np.linalg.norm(offsets, axis=-1) < FAR
        encoded = encode_offsets(torch.from_numpy(offsets[near]).to(device_of(self)))
        near[near] = (self.log_ratio(encoded)[:, 0] < RARE).cpu().numpy()
        return near

    def teach(self, moves: Moves, states: np.ndarray, present: np.ndarray) -> Loss | None:
        """From the moves in states [F,K,S]: tell the bystanders of a mover from those of other places."""
        scenes, ends, rng = states[moves.frames], moves.ends(states), np.random.default_rng(0)
        there = present[moves.frames].all(1)
        bystanders = there & (np.arange(states.shape[1]) != moves.slot[:, None])
        real = _near(scenes - ends[:, :, None], bystanders)
        # By chance, a place is the end of some other move, or that of any entity here, whether or not it could move.
        chance = [_near(scenes - rng.permutation(ends)[:, :, None], bystanders) for _ in range(DRAWS)]
        for anyone in (rng.random((DRAWS, *there.shape)) * there).argmax(-1):
            places = scenes[np.arange(len(moves)), :, anyone]
            chance.append(_near(scenes - places[:, :, None], there & (np.arange(states.shape[1]) != anyone[:, None])))
        offsets = np.concatenate([real, *chance])
        if len(offsets) == len(real):  # nothing is ever near anything else, so there is no contrast to learn
            return None
        encoded = encode_offsets(torch.from_numpy(offsets).to(device_of(self)))
        # Each kind is drawn equally often, and then weighs as much as it occurs.
        weight = (len(offsets) - len(real)) / len(chance) / max(len(real), 1)

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            drawn = rng.integers([[0], [len(real)]], [[max(len(real), 1)], [len(offsets)]], (2, BATCH))
            seen, expected = self.log_ratio(encoded[torch.from_numpy(drawn).to(encoded.device)])
            return {"contrast": functional.softplus(-seen).mean() + weight * functional.softplus(expected).mean()}

        return loss


def _near(offsets: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """offsets [N,2,K,S] of the entities that are counted [N,K] -> [M,S]: those close enough to matter."""
    return offsets[counted[:, None] & (np.linalg.norm(offsets, axis=-1) < FAR)]
