"""The settings of TISA and of TWM, which differ only in how they see."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from partwise.core.actions import ActionLayout, ActionRange
from partwise.core.errors import DataError, SettingsError
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.methods.model import Model
from partwise.methods.signature import Signature
from partwise.methods.tisa.model import Imaginer, TisaModel
from partwise.methods.tisa.oracle import OracleModel
from partwise.perception.colour_teacher import MOST_OBJECTS
from partwise.perception.frame_codes import FrameCodes
from partwise.perception.images import Size, scaled
from partwise.perception.reconstruction_slots import SlotAutoencoder
from partwise.perception.view_slots import ViewSlots

SIDE, MOST_CHOICES = 64, 256


@dataclass(frozen=True)
class TwmSettings:
    cost_limit: float = setting(25.0, "The most that an episode may cost on average.")
    margin: float = setting(0.35, "The share of the limit that training leaves unspent, as episodes vary widely.")
    random_episodes: int = setting(120, "Episodes of up to 100 steps of random play, to learn to see from.", least=1)
    practice_steps: int = setting(256_000, "Steps to play in the world after those, rounded up to whole episodes.")
    round_length: int = setting(8000, "Steps of play between one learning and the next.", least=1)
    free_rounds: int = setting(5, "Rounds before the cost counts. Else the agent may flee before it finds any reward.")
    action_repeat: int = setting(0, "Steps to hold a decision. 0 is 5 where random play lasts 100 steps, and else 1.")
    levels: int = setting(5, "Values that the policy can give each motor, spread over its range.", least=2)
    slot_steps: int = setting(1200, "Gradient steps for perception.")
    slot_rate: float = setting(3e-3, "Their learning rate.")
    dynamics_updates: int = setting(180, "Gradient steps a round for the transformer.", least=1)
    dynamics_rate: float = setting(3e-3, "Their learning rate.")
    policy_updates: int = setting(40, "Gradient steps a round for the actor and the critics.", least=1)
    policy_rate: float = setting(1e-3, "Their learning rate.")
    rollouts: int = setting(96, "Trajectories imagined for each of those.", least=2)
    horizon: int = setting(12, "Decisions in each.", least=1)
    discount: float = setting(0.975, "What one decision's delay leaves of a reward or a cost.")
    entropy: float = setting(0.1, "How much the actor is paid for keeping its options open.")

    online: ClassVar[bool] = True
    collects_steps: ClassVar[int] = 100
    reads: ClassVar[tuple[str, ...]] = ("rewards", "costs")
    given_entities: ClassVar[bool] = False
    caches_slots: ClassVar[bool] = True
    trains_on_told: ClassVar[bool] = False
    policy_remembers: ClassVar[bool] = True
    by_imagined_cost: ClassVar[bool] = False
    grounds_cost: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for name in ("margin", "discount"):
            if getattr(self, name) >= 1:
                raise SettingsError(f"{name} must be below 1, not {getattr(self, name)}")
        if self.levels > MOST_CHOICES:
            raise SettingsError(f"levels must be at most {MOST_CHOICES}, not {self.levels}")

    @property
    def collects(self) -> int:
        return self.random_episodes

    @property
    def cost_aim(self) -> float:
        return (1 - self.margin) * self.cost_limit

    def signature(self, episodes: Episodes) -> Signature:
        if any(it.rewards is None for it in episodes):
            raise DataError("the recording has no rewards, and this method learns to earn them")
        if any(it.costs is not None and it.costs.min(initial=0) < 0 for it in episodes):
            raise DataError("the costs include negative ones; give costs from 0 up, and put gains in the reward")
        return Signature(episodes.frame_size, _actions_of(episodes))

    def build(self, signature: Signature) -> Model:
        return Imaginer(signature, self, FrameCodes(), slots=1)


@dataclass(frozen=True)
class TisaSettings(TwmSettings):
    slot_rate: float = setting(1e-2, "Their learning rate.")
    slots: int = setting(8, f"The most objects to think about, the largest in view; up to {MOST_OBJECTS}.", least=1)

    caches_slots: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.slots > MOST_OBJECTS:
            raise SettingsError(f"slots must be at most {MOST_OBJECTS}, not {self.slots}")

    def build(self, signature: Signature) -> Model:
        return TisaModel(signature, self, ViewSlots(_working_size(signature)), self.slots)


@dataclass(frozen=True)
class OracleSettings(TisaSettings):
    given_entities: ClassVar[bool] = True
    world_kwargs: ClassVar[dict[str, Any]] = {"truth": True}

    def build(self, signature: Signature) -> Model:
        return OracleModel(signature, self, ViewSlots(_working_size(signature)), self.slots)


@dataclass(frozen=True)
class PublishedSettings(TisaSettings):
    """Slots from reconstruction, every token in the window, a policy on the slots alone, and imagined cost."""

    caches_slots: ClassVar[bool] = True
    trains_on_told: ClassVar[bool] = True
    policy_remembers: ClassVar[bool] = False
    by_imagined_cost: ClassVar[bool] = True
    grounds_cost: ClassVar[bool] = False

    def build(self, signature: Signature) -> Model:
        return TisaModel(signature, self, SlotAutoencoder(self.slots, batch_size=16), self.slots)


def _working_size(signature: Signature) -> Size:
    return scaled(signature.frame_size, SIDE / max(signature.frame_size))


def _actions_of(episodes: Episodes) -> ActionLayout | ActionRange:
    """The whole of the world's space where it is known and bounded, and else what the recording covers."""
    space = episodes.action_space
    is_motors = isinstance(space, spaces.Box) and len(space.shape) == 1 and np.issubdtype(space.dtype, np.floating)
    if not (is_motors or isinstance(space, spaces.Discrete | None)):
        raise DataError(f"actions must be Discrete, or a Box of floats with one axis, not {space}; wrap the world so")
    if episodes[0].has_discrete_actions:
        seen = np.unique(np.concatenate(episodes.discrete_actions()))
        seen = space.start + np.arange(space.n) if isinstance(space, spaces.Discrete) else seen
        if seen[0] < 0 or len(seen) > MOST_CHOICES:
            raise DataError(f"there may be {MOST_CHOICES} actions, none below 0; found {len(seen)} from {seen[0]}")
        return ActionLayout(int(seen[-1]) + 1, None, seen.tolist(), len(seen))
    covered = ActionRange.of(episodes.vector_actions())
    if not isinstance(space, spaces.Box):
        return covered
    ends = zip((space.low, space.high), (covered.low, covered.high), strict=True)
    low, high = (np.where(np.isfinite(bound), bound, seen).astype(float) for bound, seen in ends)
    # Actions are float32, whose nearest value to a bound may lie outside it.
    least, most = low.astype(np.float32), high.astype(np.float32)
    least, most = (
        np.where(least < low, np.nextafter(least, most), least),
        np.where(most > high, np.nextafter(most, least), most),
    )
    return ActionRange(least.tolist(), most.tolist())
