"""TISA with the world's true masks in place of discovered ones: what better perception could gain."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from partwise.core.errors import DataError
from partwise.core.objects import Objects
from partwise.methods.tisa.model import TisaModel
from partwise.perception.blobs import blobs_of
from partwise.perception.images import as_images


class OracleModel(TisaModel):
    """Only the agent is given the truth. `perceive` and `predict` take frames alone, and so use learned slots."""

    def sight(self, frames: np.ndarray, truths: Sequence[Mapping[str, Any] | None]) -> Objects:
        if not (true := [truth["masks"] for truth in truths if truth and "masks" in truth]):
            raise DataError(
                "the oracle preset needs true masks; use a world that gives them, and pass `truth` to `act`"
            )
        given, masks = (torch.from_numpy(it).to(self.device) for it in (self._frames(frames), np.stack(true)))
        return blobs_of(as_images(given, masks.shape[2:]), masks.float(), given, keep_masks=False)
