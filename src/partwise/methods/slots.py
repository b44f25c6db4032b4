"""The stage in which a method learns its slots."""

from functools import partial
from typing import Any

from partwise.data.episodes import Episodes
from partwise.training.stages import GradientStage


def slot_stage(perception: Any, episodes: Episodes, steps: int, learning_rate: float, share: float) -> GradientStage:
    """`perception` is a `Perception`, which brings its own loss."""
    teach = partial(perception.teach, [episode.frames for episode in episodes])
    return GradientStage(
        "slots", perception, teach, steps, learning_rate, weight_decay=0.01, max_gradient_norm=2.0, share=share
    )
