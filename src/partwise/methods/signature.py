"""What a model must know of its data, and the settings that find it out for each kind of action."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from partwise.core.actions import ActionLayout, ActionRange
from partwise.core.errors import DataError
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.perception.background import anything_moves


@dataclass(frozen=True)
class Signature:
    """All that a model needs of its data in order to be built. It is stored with the run."""

    frame_size: tuple[int, int]
    actions: ActionLayout | ActionRange

    @property
    def layout(self) -> ActionLayout:
        """The actions, to a method that takes discrete ones."""
        assert isinstance(self.actions, ActionLayout)
        return self.actions

    @property
    def range(self) -> ActionRange:
        """The actions, to a method that takes vectors."""
        assert isinstance(self.actions, ActionRange)
        return self.actions

    def actions_of(self, episodes: Episodes) -> list[np.ndarray]:
        """Each episode's actions, once they are known to be of the kind that was trained on."""
        actions = episodes.discrete_actions() if isinstance(self.actions, ActionLayout) else episodes.vector_actions()
        self.actions.require_known(np.concatenate(actions))
        return actions

    def require_same_view(self, frame_size: tuple[int, int]) -> None:
        (height, width), (usual_height, usual_width) = frame_size, self.frame_size
        if abs(height * usual_width / (width * usual_height) - 1) > 0.02:
            raise DataError(
                f"frames of {height}×{width} pixels have other proportions than the {usual_height}×{usual_width} "
                "that the model was trained on; give it the same view"
            )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Signature:
        kind: Any = ActionRange if "low" in stored["actions"] else ActionLayout
        return Signature(tuple(stored["frame_size"]), kind(**stored["actions"]))


@dataclass(frozen=True)
class DiscreteActionSettings:
    """The settings of any method whose actions name an object and a verb."""

    verbs: int = setting(0, "Verbs an object: action = verbs × object + verb. 0 is 4 where the actions fit that.")

    def signature(self, episodes: Episodes) -> Signature:
        actions = episodes.discrete_actions()
        _require_motion(episodes)
        return Signature(episodes.frame_size, ActionLayout.of(actions, episodes.action_count, self.verbs))


@dataclass(frozen=True)
class ContinuousActionSettings:
    """The settings of any method whose actions are vectors of numbers."""

    collects: ClassVar[int] = 1000
    """Episodes that it records when it is given a world."""

    def signature(self, episodes: Episodes) -> Signature:
        actions = episodes.vector_actions()
        _require_motion(episodes)
        return Signature(episodes.frame_size, ActionRange.of(actions))


def _require_motion(episodes: Episodes) -> None:
    if not anything_moves([episode.frames for episode in episodes]):
        raise DataError(
            "nothing moves in this recording, so there is nothing to learn; record actions that move things"
        )
