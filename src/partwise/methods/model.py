"""What every method's model shares: the public calls, which take arrays and return `Objects` on the CPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.actions import ActionLayout
from partwise.core.errors import DataError
from partwise.core.layers import device_of
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, unroll
from partwise.data.episodes import Episodes, as_actions
from partwise.data.frames import as_array, as_clips, as_frame, has_channels
from partwise.methods.signature import Signature
from partwise.perception.tracking import in_batches
from partwise.training.runs import Run
from partwise.training.stages import Stage

ROLLOUT_BATCH = 512


class Method(Protocol):
    """A frozen dataclass of settings, which knows how to build its model."""

    def signature(self, episodes: Episodes) -> Signature:
        """Check that the method can learn from the episodes, and describe them."""

    def build(self, signature: Signature) -> Model: ...


class Model(nn.Module, ABC):
    """Whatever a method trains."""

    run: Run
    """The folder that it was trained in or loaded from."""
    plays = False
    """Whether its agent plays for reward, and not towards a goal picture."""

    def __init__(self, signature: Signature) -> None:
        super().__init__()
        self.signature = signature

    @abstractmethod
    def stages(self, episodes: Episodes) -> list[Stage]: ...

    def practice(self, open_world: Callable[[], Any]) -> list[Stage]:
        """The stages that follow when it is trained in a world, which it may then play in."""
        return []

    def facts(self) -> dict[str, str]:
        """What it has to say of itself, beside the facts of its run."""
        return {}

    def warning(self) -> str | None:
        """A plain statement, if training has shown that the method does not suit the data."""
        return None

    def require_view(self, frame_size: tuple[int, int]) -> None:
        self.signature.require_same_view(frame_size)

    @property
    def device(self) -> torch.device:
        return device_of(self)

    def can(self, ability: str) -> bool:
        """Whether it offers a call, such as "perceive", "predict", "plan" or "agent"."""
        return hasattr(self, ability)

    def as_batch(self, frame: Any) -> np.ndarray:
        """One picture as a caller keeps it -> [1,H,W,3] uint8."""
        return self._frames(as_frame(frame)[None])

    def _frames(self, frames: Any) -> np.ndarray:
        """A batch of frames as the caller keeps them -> [B,H,W,3] uint8."""
        frames = as_array(frames, "frames")
        if frames.ndim == 3 and has_channels(frames.shape) and frames.shape[-1] <= 4:
            raise DataError(f"expected a batch of frames [B,H,W,3], found shape {list(frames.shape)}; add [None]")
        if frames.ndim == 3 and len(frames) == 3:
            raise DataError(
                f"shape {list(frames.shape)} may be one channel-first frame or three grey ones; "
                "add [None] for the first and [..., None] for the second"
            )
        frames = as_clips([frames])[0]
        self.require_view(frames.shape[1:3])
        return frames

    def _actions(self, actions: Any, count: int, steps: int | None = None) -> Tensor:
        given = as_array(actions, "actions")
        table = np.stack(as_actions(given)) if given.ndim > 1 and given.size else np.empty(0)
        if isinstance(known := self.signature.actions, ActionLayout):
            fits, expected = (
                table.ndim == 2 and table.dtype.kind == "i",
                f"whole-number actions [{count},{steps or 'T'}]",
            )
        else:
            table = table[..., None] if table.ndim == 2 and known.size == 1 else table  # it may have been whole numbers
            fits, expected = table.shape[2:] == (known.size,), f"actions [{count},{steps or 'T'},{known.size}]"
            table = table.astype(np.float32)
        if not fits or len(table) != count or steps not in (None, table.shape[1]):
            raise DataError(f"expected {expected} for these frames, found {list(given.shape)}")
        known.require_known(table)
        return torch.from_numpy(table).to(self.device)


class WorldModel(Model):
    """Encodes frames and imagines what actions do to the encoding."""

    dynamics: Any

    @abstractmethod
    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        """frames [B,H,W,3] uint8 on the model's device -> what its dynamics starts from, [B,K]."""

    @abstractmethod
    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        """[P,K], [Q,J] -> [P,Q]: how unlike each prediction is to each encoded frame."""

    def simulator(self, frame_size: tuple[int, int]) -> Dynamics:
        """The dynamics, for scenes seen in frames of this size."""
        return self.dynamics

    def encode(self, frames: Any) -> Objects:
        """frames [B,H,W,3] -> Objects [B,K]. Unless the model can also perceive, only `state` means anything."""
        return self._encode(self._frames(frames)).to("cpu")

    def glance(self, frame: Any) -> Objects:
        """One picture as a caller keeps it -> its encoding [K], on the model's device."""
        return self._encode(self.as_batch(frame))[0]

    def imagine(self, frames: Any, actions: Any, past_actions: Any = None) -> Objects:
        """frames [B,H,W,3] or [B,C,H,W,3], actions [B,T] -> the encodings [B,T,K] after each action."""
        frames = as_array(frames, "frames")
        if frames.ndim == 5 or (frames.ndim == 4 and not has_channels(frames.shape)):
            length, frames = frames.shape[1], self._frames(as_clips([frames.reshape(-1, *frames.shape[2:])])[0])
        else:
            length, frames = 1, self._frames(frames)
        context = self._encode(frames).map(lambda field: field.unflatten(0, (-1, length)))
        return self.roll_out(context, actions, past_actions, frames.shape[1:3])

    @torch.no_grad()
    def roll_out(self, context: Objects, actions: Any, past_actions: Any, frame_size: tuple[int, int]) -> Objects:
        """As `imagine`, from frames of `frame_size` that are already encoded as context [B,C,K]."""
        (count, length, _), context = context.present.shape, context.to(self.device)
        actions = self._actions(actions, count)
        past = None if past_actions is None or length == 1 else self._actions(past_actions, count, length - 1)
        simulator, futures = self.simulator(frame_size), []
        for start in range(0, count, ROLLOUT_BATCH):
            rows = slice(start, start + ROLLOUT_BATCH)
            outcomes = unroll(simulator, context[rows], actions[rows], None if past is None else past[rows])
            futures.append([outcome.objects for outcome in outcomes])
        return _join_rollouts(futures).to("cpu")

    @torch.no_grad()
    def _encode(self, frames: np.ndarray, masks: bool = False) -> Objects:
        return Objects.cat([self.see(batch, masks) for batch in in_batches([frames], self.device)])


class ObjectModel(WorldModel):
    """A world model whose slots are objects with positions."""

    def perceive(self, frames: Any, masks: bool = False) -> Objects:
        """frames [B,H,W,3] -> Objects [B,K]."""
        return self._encode(self._frames(frames), masks).to("cpu")

    def predict(self, frames: Any, actions: Any, past_actions: Any = None) -> Objects:
        """frames [B,H,W,3] or [B,C,H,W,3], actions [B,T] -> Objects [B,T,K], the scene after each action.

        Slot k is slot k of `perceive` on the last frame given.
        """
        return self.imagine(frames, actions, past_actions)


def _join_rollouts(batches: list[list[Objects]]) -> Objects:
    """Batches of T steps [B,K] -> [ΣB,T,K]. What no step changed is shared over time, not copied."""

    def join(name: str) -> Tensor:
        rollouts = [[getattr(step, name) for step in steps] for steps in batches]
        if all(field is fields[0] for fields in rollouts for field in fields):
            once = torch.cat([fields[0] for fields in rollouts])[:, None]
            return once.expand(-1, len(batches[0]), *once.shape[2:])
        return torch.cat([torch.stack(fields, dim=1) for fields in rollouts])

    return Objects(join("position"), join("present"), join("appearance"), join("state"))
