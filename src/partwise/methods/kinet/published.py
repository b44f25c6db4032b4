"""KINet as published: a fixed number of keypoints, learned by redrawing frames, and one graph network over them."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.control.graph_goals import aim_keypoints
from partwise.control.graph_mpc import Eyes
from partwise.core.objects import Objects
from partwise.core.protocols import Loss
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.dynamics.keypoint_network import KeypointNetwork
from partwise.dynamics.losses import info_nce, pixel_loss
from partwise.methods.kinet.base import HABIT_PUSHES, GraphSettings, KeypointModel
from partwise.methods.pushes import PushRecording
from partwise.methods.signature import Signature
from partwise.perception.convnets import SIZE
from partwise.perception.images import as_images
from partwise.perception.transporter import FEATURES, Detection, Transporter, heatmaps
from partwise.training.stages import FitStage, GradientStage, Stage

CONTRAST_WEIGHT, TEMPERATURE = 0.1, 0.1
JOINT_WEIGHT = 0.02
"""Of the graph's losses beside those on pixels, which are that much smaller."""


@dataclass(frozen=True)
class PublishedSettings(GraphSettings):
    keypoints: int = setting(6, "Keypoints in every frame.", least=1)
    width: int = setting(64, "Hidden units of the graph network.", least=1)
    detector_steps: int = setting(2500, "Gradient steps for the keypoints alone, by reconstruction.")
    joint_steps: int = setting(600, "Then for keypoints, graph network and decoder together, by all three losses.")
    dynamics_steps: int = setting(6000, "Then for the graph network alone, on keypoints that are detected once.")
    learning_rate: float = setting(1e-2, "Adam's peak learning rate.")
    frame_batch_size: int = setting(12, "Pairs of frames in each step that looks at pixels.", least=2)
    feature_weight: float = setting(1.0, "What features count in the planner's cost. 0 is position-only MPC.")

    def build(self, signature: Signature) -> PublishedKinet:
        return PublishedKinet(self, signature)


class PublishedKinet(KeypointModel):
    """A keypoint's features change as its object turns, so they are part of its state too."""

    def __init__(self, settings: PublishedSettings, signature: Signature) -> None:
        super().__init__(settings, signature)
        self.settings, self.detector = settings, Transporter(settings.keypoints)
        self.dynamics = KeypointNetwork(FEATURES, settings.width, settings.message_rounds, settings.edges)
        self.proportions = np.divide(signature.frame_size[::-1], max(signature.frame_size)).tolist()

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        found = self.detector(as_images(frames, SIZE))
        return self.located(self._graph(found, masks), frames.shape[1:3])

    def watch(self, frame: Any, goal: Any) -> Eyes:
        wanted, weight = self.glance(goal), self.settings.feature_weight
        return lambda frame, expected: (scene := self.glance(frame), aim_keypoints(scene, wanted, weight))

    def paint(self, frames: Tensor, scenes: Objects, futures: Objects) -> Tensor:
        return self._paste(self.detector(as_images(frames, SIZE)), futures)

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, recording = self.settings, PushRecording(episodes, self.settings.hits)

        def detect(frames: np.ndarray) -> tuple[Detection, Detection, Tensor, Tensor]:
            before, after = (as_images(it, SIZE) for it in torch.from_numpy(frames).to(self.device).unbind(1))
            return self.detector(before), self.detector(after), before, after

        def detector_loss(rng: np.random.Generator) -> dict[str, Tensor]:
            # Keypoints form only on what differs, and one push moves little, so an episode's two ends are paired.
            numbers = recording.windows.episode[rng.choice(recording.hits, settings.frame_batch_size)]
            source, target, before, after = detect(
                np.stack([recording.clips[it][rng.permutation([0, -1])] for it in numbers])
            )
            drawn = self.detector.transport(source, target.spots, target.features)
            return {"reconstruction": pixel_loss(drawn, after, before)}

        def joint_loss(rng: np.random.Generator) -> dict[str, Tensor]:
            steps = recording.steps[recording.draw(settings.frame_batch_size, rng)]
            source, target, before, after = detect(recording.windows.frames(steps))
            predicted = self.dynamics.step(self._graph(source), recording.pushes(self.frame, steps))[0]
            drawn = {"next frame": pixel_loss(self._paste(source, predicted), after, before)}
            graph = {name: JOINT_WEIGHT * it for name, it in _graph_losses(predicted, self._graph(target)).items()}
            return detector_loss(rng) | drawn | graph

        @cache
        def detected() -> tuple[Objects, np.ndarray, Tensor]:
            return *recording.perceive(self.see, self.device), recording.pushes(self.frame, recording.steps)

        def dynamics_loss(rng: np.random.Generator) -> Loss:
            scenes, ends, pushes = detected()

            def loss(rng: np.random.Generator) -> dict[str, Tensor]:
                drawn = recording.draw(settings.batch_size, rng)
                predicted = self.dynamics.step(scenes[ends[drawn, 0]], pushes[drawn])[0]
                return _graph_losses(predicted, scenes[ends[drawn, 1]])

            return loss

        def fit_habits() -> None:
            (scenes, ends, pushes), some = detected(), recording.draw(HABIT_PUSHES, np.random.default_rng(0))
            self._fit_habits(pushes, scenes[ends[some, 0]], pushes[some])

        descend = partial(GradientStage, learning_rate=settings.learning_rate, max_gradient_norm=1.0)
        both = nn.ModuleList([self.detector, self.dynamics])
        return [
            FitStage("pushes", partial(recording.calibrate, self.frame, keep=not settings.dynamics_steps)),
            descend("detector", self.detector, lambda _: detector_loss, settings.detector_steps, share=4),
            descend(
                "joint", both, lambda _: joint_loss, settings.joint_steps, learning_rate=settings.learning_rate / 5
            ),
            descend("dynamics", self.dynamics, dynamics_loss, settings.dynamics_steps),
            FitStage("habits", fit_habits),
        ]

    def _graph(self, found: Detection, masks: bool = False) -> Objects:
        features = found.descriptors
        places = self.frame.place(found.spots * found.spots.new_tensor(self.proportions))
        present = torch.ones_like(places[..., 0], dtype=torch.bool)
        heat = heatmaps(found.spots, SIZE[0]) if masks else None
        return Objects(places, present, features, torch.cat([places, features], dim=-1), heat)

    def _paste(self, source: Detection, future: Objects) -> Tensor:
        spots = self.frame.locate(future.state) / future.state.new_tensor(self.proportions)
        return self.detector.paste(source, spots, future.state[..., 2:])


def _graph_losses(predicted: Objects, actual: Objects) -> dict[str, Tensor]:
    """The target is held fixed, or the keypoints would stop moving in order to be predictable."""
    weights = functional.pad(predicted.state.new_ones(2), (0, FEATURES), value=FEATURES**-0.5) / predicted.slots**0.5
    ours, theirs = ((it * weights).flatten(1) for it in (predicted.state, actual.state.detach()))
    forward = (ours - theirs).square().sum(1).mean()
    return {"forward": forward, "contrastive": CONTRAST_WEIGHT * info_nce(ours, theirs, TEMPERATURE)}
