"""The settings of Schema Networks, and the planners that they name."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from partwise.control.clamping import ClampingPlanner
from partwise.control.expectation import Tastes
from partwise.control.most_reward import MostReward
from partwise.control.player import Planner
from partwise.control.reachability import Reach
from partwise.core.actions import NO_STEPS, ActionLayout
from partwise.core.errors import DataError, SettingsError, unknown
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.methods.model import Model
from partwise.methods.schema.model import SchemaModel
from partwise.methods.signature import Signature

MOST_ACTIONS, MOST_SEARCH, ALARM = 18, 10_000, 6
WARINESS = 0.95
"""An outcome that the rules do not know counts as almost a loss. Else a plan in trouble would take refuge in one."""

PLANNERS = ("expectation", "clamping", "earliest")


@dataclass(frozen=True)
class SchemaSettings:
    practice_steps: int = setting(16_000, "Steps to play in the world after random play, rounded up to rounds.")
    round_length: int = setting(2000, "Steps of play between one learning and the next.", least=1)
    most_schemas: int = setting(200, "The most schemas to learn.", least=1)
    exact: bool = setting(False, "Learn as published: only schemas that are never wrong, and no chances.")
    planner: str = setting(
        "expectation",
        "expectation: the most expected reward. clamping: backward clamping with backtracking towards the most "
        "reward. earliest: the same towards the earliest, as published.",
    )
    search: int = setting(400, "Steps to imagine for each step played, on average.", least=1)
    discount: float = setting(0.995, "What a step's delay leaves of a reward.")
    caution: float = setting(3.0, "How many times a negative reward counts.")
    opening: float = setting(2.0, "How much to favour rewards that open the way to many more.")

    collects: ClassVar[int] = 30
    collects_steps: ClassVar[int] = 100
    """The episodes of random play that it records first when it is given a world, and their greatest length."""
    reads: ClassVar[tuple[str, ...]] = ("rewards",)
    given_entities: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.planner not in PLANNERS:
            raise unknown("planner", self.planner, PLANNERS)
        if self.search > MOST_SEARCH:
            raise SettingsError(f"search must be at most {MOST_SEARCH:,}, not {self.search:,}")
        if not 0 < self.discount < 1:
            raise SettingsError(f"discount must lie between 0 and 1, not {self.discount}")

    def signature(self, episodes: Episodes) -> Signature:
        if not len(seen := np.unique(np.concatenate(episodes.discrete_actions()))):
            raise DataError(NO_STEPS)
        if seen[0] < 0 or (count := episodes.action_count or int(seen[-1]) + 1) > MOST_ACTIONS:
            raise DataError(f"schemas need actions from 0 to {MOST_ACTIONS - 1} at most, found {seen[0]} to {seen[-1]}")
        return Signature(episodes.frame_size, ActionLayout(count, None, seen.tolist(), len(seen)))

    def build(self, signature: Signature) -> Model:
        return SchemaModel(signature, self)

    def make_planner(self) -> Planner:
        if self.planner != "expectation":
            return ClampingPlanner(earliest=self.planner == "earliest")
        tastes = Tastes(self.discount, self.caution, -WARINESS * self.caution, bleak=-self.caution / 2)
        return MostReward(tastes, Reach(), ALARM)


@dataclass(frozen=True)
class OracleSettings(SchemaSettings):
    """The paper's given entities in place of ours: the world says where each object is, and how it moves."""

    given_entities: ClassVar[bool] = True
    world_kwargs: ClassVar[dict[str, Any]] = {"truth": True}
