"""Our KINet's settings, parts and stages."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from partwise.control.graph_mpc import Eyes
from partwise.core.keypoints import Keypoints
from partwise.core.objects import Objects
from partwise.core.plugins import resolve
from partwise.core.progress import say
from partwise.core.protocols import Loss
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.dynamics.rigid_pushes import RigidPushes
from partwise.methods.kinet.base import HABIT_PUSHES, GraphSettings, KeypointModel
from partwise.methods.kinet.lookout import Lookout
from partwise.methods.kinet.moves import Moves
from partwise.methods.pushes import PushRecording
from partwise.methods.signature import Signature
from partwise.methods.slots import slot_stage
from partwise.perception.background import MAX_SIDE
from partwise.perception.images import as_frames, as_images, draw_frames, scaled
from partwise.perception.keypoints import KeypointFinder
from partwise.perception.motion_segments import MotionSegments
from partwise.perception.motion_slots import MotionSlots
from partwise.perception.painter import Painter, carry
from partwise.perception.tracking import perceive_clips
from partwise.training.stages import FitStage, GradientStage, Stage

PERCEPTIONS = {"motion-segments": MotionSegments, "motion-slots": MotionSlots}
PAINTED, PAINT_BATCH, SLANT_FRAMES = 192, 8, 600


@dataclass(frozen=True)
class KinetSettings(GraphSettings):
    perception: str = setting("motion-segments", f"One of {', '.join(PERCEPTIONS)}, or your own as my_package:MyPart.")
    keypoints: int = setting(0, "Keypoints in every frame. With 0 their number follows the scene.")
    width: int = setting(48, "Hidden units of the graph network.", least=1)
    slot_steps: int = setting(2000, "Gradient steps for finding objects. 0, with `init`, keeps that run's; so below.")
    dynamics_steps: int = setting(3000, "Gradient steps for the graph network.")
    decoder_steps: int = setting(150, "Gradient steps for the decoder that draws predicted frames.")
    slot_learning_rate: float = setting(1e-2, "Adam's peak learning rate for finding objects.")
    learning_rate: float = setting(6e-3, "Adam's peak learning rate for the other parts.")
    turn_weight: float = setting(3.0, "What a radian counts in the planner's cost, in radii. 0 is position-only MPC.")
    detour_weight: float = setting(2.0, "What a way that leads through another object counts beside a free one.")
    tolerance: float = setting(0.07, "An object is in place within so many widths, and so many radians, of its goal.")

    def build(self, signature: Signature) -> Kinet:
        return Kinet(self, signature)


class Kinet(KeypointModel):
    def __init__(self, settings: KinetSettings, signature: Signature) -> None:
        super().__init__(settings, signature)
        self.settings, self.size = settings, scaled(signature.frame_size, MAX_SIDE / max(signature.frame_size))
        self.perception = resolve("perception", settings.perception, PERCEPTIONS)()
        self.keypoints = KeypointFinder(self.size)
        self.dynamics = RigidPushes(settings.width, settings.message_rounds, settings.edges)
        self.decoder = Painter()

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        found = self.keypoints(*self.segment(frames), self.frame, self.settings.keypoints, masks)
        return self.located(found, frames.shape[1:3])

    def segment(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """frames [B,H,W,3] -> images [B,3,h,w] at the size that keypoints are found at, and masks [B,J,h,w]."""
        images = as_images(frames, self.size)
        found = self.perception(frames if frames.shape[1:3] == self.size else as_frames(images), masks=True)
        return images, found.masks * found.present[..., None, None]

    def watch(self, frame: Any, goal: Any) -> Eyes:
        return Lookout(self, frame, goal)

    def occupied(self, scenes: Objects) -> Tensor:
        keypoints = Keypoints(scenes)
        ends, middles = self.dynamics.outline(keypoints)[0], keypoints.place[..., None]
        return torch.cat([ends, (ends[..., ::3] + middles) / 2, middles], dim=-1)

    def paint(self, frames: Tensor, scenes: Objects, futures: Objects) -> Tensor:
        return self.decoder(self._carry(frames, scenes, futures))

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, recording = self.settings, PushRecording(episodes, self.settings.hits)

        @cache
        def moves() -> Moves:
            scenes, ends = recording.perceive(self.see, self.device)
            pushes = recording.pushes(self.frame, recording.steps)
            measured = Moves.measure(scenes, ends, pushes, len(recording.hits))
            say(f"objects were followed through {measured.hits:,} of {len(recording.hits):,} pushes that moved them")
            return measured

        def calibrate() -> None:
            recording.calibrate(self.frame, keep=not settings.dynamics_steps)
            self.keypoints.survey(self.frame)

        def look_at_some() -> Objects:
            frames = draw_frames(recording.clips, SLANT_FRAMES, np.random.default_rng(0))
            return perceive_clips(self.see, [frame[None] for frame in frames], self.device)

        def dynamics_loss(rng: np.random.Generator) -> Loss:
            return partial(moves().losses, self.dynamics, settings.batch_size)

        def fit_habits() -> None:
            some = np.random.default_rng(0).permutation(len(moves().before))[:HABIT_PUSHES]
            self._fit_habits(moves().pushes, moves().scenes[moves().before[some]], moves().pushes[some])

        descend = partial(GradientStage, learning_rate=settings.learning_rate, weight_decay=0.03, max_gradient_norm=1.0)
        return [
            FitStage("pushes", calibrate),
            slot_stage(self.perception, episodes, settings.slot_steps, settings.slot_learning_rate, share=5),
            FitStage("view", partial(self.keypoints.fit_slant, look_at_some), share=2),
            descend("dynamics", self.dynamics, dynamics_loss, settings.dynamics_steps, share=5),
            FitStage("habits", fit_habits),
            descend("decoder", self.decoder, partial(self._decoder_loss, recording), settings.decoder_steps, share=0.3),
        ]

    @torch.no_grad()
    def _decoder_loss(self, recording: PushRecording, rng: np.random.Generator) -> Loss:
        """The next frame is drawn from the predicted keypoints, and never from itself."""
        layers, targets = [], []
        for steps in np.array_split(recording.hits[:PAINTED], PAINTED // 16):
            before, after = torch.from_numpy(recording.windows.frames(steps)).to(self.device).unbind(1)
            scenes = self.see(before := as_frames(as_images(before, self.size)), masks=True)
            futures = self.dynamics.step(replace(scenes, masks=None), recording.pushes(self.frame, steps))[0]
            layers.append(self._carry(before, scenes, futures))
            targets.append(as_images(after, self.size))
        given, wanted = torch.cat(layers), torch.cat(targets)

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            drawn = rng.integers(len(given), size=PAINT_BATCH)
            return {"reconstruction": 100 * (self.decoder(given[drawn]) - wanted[drawn]).square().mean()}

        return loss

    def _carry(self, frames: Tensor, scenes: Objects, futures: Objects) -> Tensor:
        assert scenes.masks is not None
        cells = functional.interpolate(scenes.masks, self.size, mode="area")
        images = as_images(frames, self.size)
        return carry(images, replace(scenes, masks=cells), futures, self.frame, self.keypoints.table)
