"""A batch of scenes, each a set of objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Objects:
    """Scenes with any leading axes, K slots each. Indexing selects along the leading axes."""

    position: Tensor
    """[..., K, 2]: the whole object's centre as x, y in pixels; (0, 0) is the centre of the top-left pixel."""
    present: Tensor
    """[..., K] bool: false for spare slots and background."""
    appearance: Tensor
    """[..., K, D]: what the thing is; unchanged when it moves."""
    state: Tensor
    """[..., K, S]: everything about it that can change."""
    masks: Tensor | None = None
    """[..., K, H, W], 0 to 1; only when asked for."""

    @property
    def slots(self) -> int:
        return self.present.shape[-1]

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, index: Any) -> Objects:
        return self.map(lambda field: field[index])

    def map(self, change: Callable[[Tensor], Tensor]) -> Objects:
        """Apply `change` to every field."""
        return Objects(**{name: change(field) for name, field in self._fields().items()})

    def to(self, device: torch.device | str) -> Objects:
        return self.map(lambda field: field.to(device))

    def reorder(self, order: Tensor) -> Objects:
        """order [..., J] -> J slots, of which slot j is the former slot order[..., j]."""
        axis = self.present.ndim - 1
        return self.map(lambda field: field.gather(axis, _expand_like(order, field)))

    def pad(self, slots: int) -> Objects:
        """Add absent slots until there are at least `slots`."""
        axis, spare = self.present.ndim - 1, slots - self.slots
        if spare <= 0:
            return self
        return self.map(lambda x: torch.cat([x, x.new_zeros(*x.shape[:axis], spare, *x.shape[axis + 1 :])], axis))

    def compact(self) -> Objects:
        """Put present slots first and drop the slots that no scene uses, keeping at least one."""
        used = max(int(self.present.sum(-1).max()), 1)
        return self.reorder((~self.present).to(torch.uint8).argsort(dim=-1, stable=True)[..., :used])

    @staticmethod
    def cat(batches: Sequence[Objects]) -> Objects:
        """Join along the first axis, padding to the largest number of slots."""
        return _join(batches, torch.cat)

    @staticmethod
    def stack(batches: Sequence[Objects], dim: int = 0) -> Objects:
        """Join along a new leading axis, padding to the largest number of slots."""
        return _join(batches, lambda parts: torch.stack(parts, dim))

    def _fields(self) -> dict[str, Tensor]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}


def _expand_like(index: Tensor, field: Tensor) -> Tensor:
    """A view: `take_along_dim` would write the index out at the field's full size."""
    features = field.shape[index.ndim :]
    return index.reshape(*index.shape, *[1] * len(features)).expand(*field.shape[: index.ndim - 1], -1, *features)


def _join(batches: Sequence[Objects], join: Callable[[list[Tensor]], Tensor]) -> Objects:
    slots = max(batch.slots for batch in batches)
    padded = [batch.pad(slots)._fields() for batch in batches]
    return Objects(**{name: join([batch[name] for batch in padded]) for name in padded[0]})
