"""HOWM as published: slots from reconstruction, then Action Attention and a GNN under the contrastive aligned loss."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.layers import mlp
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, Loss, unroll
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.data.windows import Windows
from partwise.dynamics.latent_gnn import LatentGnn
from partwise.dynamics.located import Located
from partwise.dynamics.losses import contrastive_losses, lift, pairwise_energy
from partwise.methods.model import ObjectModel
from partwise.methods.signature import DiscreteActionSettings, Signature
from partwise.perception.reconstruction_slots import ReconstructionSlots
from partwise.perception.tracking import perceive_clips
from partwise.training.stages import GradientStage, Stage, halving


@dataclass(frozen=True)
class PublishedSettings(DiscreteActionSettings):
    slots: int = setting(0, "Slots; 0 is one more than the most objects that an episode's actions address.")
    slot_steps: int = setting(78_000, "Gradient steps for the slots.")
    slot_batch_size: int = setting(256, "Frames in each of those steps.", least=2)
    slot_learning_rate: float = setting(1e-3, "Adam's peak learning rate for the slots.")
    dynamics_steps: int = setting(2000, "Gradient steps for the dynamics.")
    dynamics_learning_rate: float = setting(3e-3, "Adam's peak learning rate for the dynamics.")
    batch_size: int = setting(5120, "Rollouts in each step of the dynamics.", least=2)
    horizon: int = setting(1, "Steps in each of those rollouts.", least=1)
    width: int = setting(512, "Hidden units of the GNN.", least=1)
    latent_size: int = setting(4, "Numbers for each slot in the dynamics.", least=1)

    def build(self, signature: Signature) -> PublishedHowm:
        return PublishedHowm(self, signature)


class SlotBinding(nn.Module):
    """The paper's Action Attention: a softmax over slots for each library object. Also the slots' map to latents."""

    def __init__(self, slot_size: int, library_size: int, latent_size: int) -> None:
        super().__init__()
        self.queries = nn.Linear(slot_size, library_size, bias=False)
        self.keys = nn.Embedding(library_size, library_size)
        self.latent = nn.Linear(slot_size, latent_size)

    def forward(self, slots: Objects) -> Objects:
        """Slot vectors in `appearance` -> the binding [...,K,N] there, and latents in `state`."""
        vectors = slots.appearance
        logits = self.queries(vectors) @ self.keys.weight.T * vectors.shape[-1] ** -0.5
        return replace(slots, appearance=logits.softmax(dim=-2), state=self.latent(vectors))


class PublishedHowm(ObjectModel):
    def __init__(self, settings: PublishedSettings, signature: Signature) -> None:
        super().__init__(signature)
        self.settings, actions = settings, signature.layout
        self.perception = ReconstructionSlots(
            settings.slots or actions.objects_per_episode + 1, settings.slot_batch_size
        )
        self.bind = SlotBinding(self.perception.appearance_size, actions.objects, settings.latent_size)
        self.dynamics = LatentGnn(actions, settings.latent_size, settings.width, project_actions=True)
        # Not in the paper, and no gradient leaves it: it reads a position off a latent, so that rollouts can be drawn.
        self.read_out = mlp(settings.latent_size, 64, 64, 2)

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        return self.bind(self.perception(frames, masks))

    def simulator(self, frame_size: tuple[int, int]) -> Dynamics:
        return Located(self.dynamics, self.read_out, max(frame_size))

    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        return pairwise_energy(lift(predicted), lift(actual))

    def binding(self, objects: Objects) -> Tensor:
        """Objects [B,K] -> [B,N,K]: which slot each library object's actions go to."""
        return objects.appearance.mT

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, clips = self.settings, [episode.frames for episode in episodes]
        return [
            GradientStage(
                "slots",
                self.perception,
                partial(self.perception.teach, clips),
                settings.slot_steps,
                settings.slot_learning_rate,
                halving(warm_up=0.1, half_life=0.4),
                share=2,
            ),
            GradientStage(
                "dynamics",
                nn.ModuleList([self.bind, self.dynamics, self.read_out]),
                lambda rng: self._dynamics_loss(episodes, perceive_clips(self.perception, clips, self.device)),
                settings.dynamics_steps,
                settings.dynamics_learning_rate,
                halving(warm_up=0.05, half_life=0.4),
            ),
        ]

    def _dynamics_loss(self, episodes: Episodes, slots: Objects) -> Loss:
        windows = Windows(episodes, self.settings.horizon)
        lengths = np.array([len(episode) + 1 for episode in episodes])

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            drawn = windows.draw(self.settings.batch_size, rng)
            frames = windows.frame_numbers(drawn)
            # Half of the negatives show the same scene, so that recognising it is not enough.
            same_scene = frames[:, 0] - windows.start[drawn] + rng.integers(lengths[windows.episode[drawn]])
            negatives = np.where(rng.random(len(drawn)) < 0.5, same_scene, rng.integers(len(slots), size=len(drawn)))
            seen = slots[torch.from_numpy(np.c_[frames, negatives]).to(self.device)]
            bound, actions = self.bind(seen), torch.from_numpy(windows.actions(drawn)).to(self.device)
            predicted = torch.stack(
                [lift(step.objects) for step in unroll(self.dynamics, bound[:, :1], actions)], dim=1
            )
            lifted = lift(bound)
            misread = (self.read_out(bound.state[:, 0].detach()) - seen.state[:, 0]).abs() * seen.present[:, 0, :, None]
            return contrastive_losses(predicted, lifted[:, 1:-1], lifted[:, 0], lifted[:, -1]) | {
                "read-out": misread.mean()
            }

        return loss
