"""C-SWM (Kipf et al., ICLR 2020): slots in a fixed order, a GNN, and a contrastive loss.

With N slots, slot i is library object i: binding is exact, and the cost grows with N². With K slots, an action goes to
the slot of its object's rank in the scene, and nothing ties that slot to that object.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.errors import unknown
from partwise.core.objects import Objects
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.data.windows import Windows
from partwise.dynamics.latent_gnn import LatentGnn
from partwise.dynamics.losses import contrastive_losses, pairwise_energy
from partwise.methods.model import WorldModel
from partwise.methods.signature import DiscreteActionSettings, Signature
from partwise.perception.feature_maps import FeatureMaps, Roster
from partwise.training.stages import GradientStage, Stage, constant, one_cycle

SCHEDULES = {"constant": constant, "one-cycle": one_cycle}


@dataclass(frozen=True)
class CswmSettings(DiscreteActionSettings):
    slots: str = setting("library", "'library' for a slot for each of the N objects; 'scene' for K slots.")
    extractor: str = setting("patches", "The paper's encoder for flat worlds, 'patches', or for 3D views, 'deep'.")
    width: int = setting(128, "Hidden units of the MLPs.", least=1)
    latent_size: int = setting(2, "Numbers for each slot.", least=1)
    steps: int = setting(6000, "Gradient steps.")
    roster_steps: int = setting(600, "With K slots: gradient steps for learning which objects are in view.")
    batch_size: int = setting(256, "Transitions in each step.", least=2)
    learning_rate: float = setting(3e-3, "Adam's peak learning rate.")
    schedule: str = setting("one-cycle", "The course of the learning rate: 'one-cycle' or 'constant'.")

    def build(self, signature: Signature) -> Cswm:
        for kind, name, choices in (
            ("slots", self.slots, ("library", "scene")),
            ("schedule", self.schedule, SCHEDULES),
        ):
            if name not in choices:
                raise unknown(f"value of {kind}", name, choices)
        return Cswm(self, signature)


PRESETS = {
    "default": CswmSettings(),
    "k-slots": CswmSettings(slots="scene"),
    "published": CswmSettings(width=512, steps=9800, batch_size=1024, learning_rate=5e-4, schedule="constant"),
}


class Cswm(WorldModel):
    def __init__(self, settings: CswmSettings, signature: Signature) -> None:
        super().__init__(signature)
        self.settings, actions = settings, signature.layout
        self.roster = Roster(actions.objects) if settings.slots == "scene" else None
        self.slots = actions.objects_per_episode if self.roster else actions.objects
        self.encoder = FeatureMaps(settings.extractor, self.slots, settings.width, settings.latent_size)
        self.dynamics = LatentGnn(actions, settings.latent_size, settings.width, project_actions=False)

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        state = self.encoder(frames)
        with torch.no_grad():
            in_view = self.roster(frames).topk(self.slots).indices.sort().values if self.roster else None
        ids = torch.arange(self.slots, device=frames.device).expand(len(frames), -1) if in_view is None else in_view
        binding = functional.one_hot(ids, self.signature.layout.objects).float()
        return Objects(state[..., :0], torch.ones_like(ids, dtype=torch.bool), binding, state)

    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        return pairwise_energy(predicted.state, actual.state)

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, windows = self.settings, Windows(episodes, 1)

        def batch(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
            drawn = windows.draw(settings.batch_size, rng)
            frames, actions = torch.from_numpy(windows.frames(drawn)), torch.from_numpy(windows.actions(drawn))
            return frames.to(self.device), actions[:, 0].to(self.device)

        def roster_loss(rng: np.random.Generator) -> dict[str, Tensor]:
            assert self.roster is not None
            frames, action = batch(rng)
            return {
                "named": functional.cross_entropy(self.roster(frames[:, 0]), self.signature.layout.object_of(action))
            }

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            frames, action = batch(rng)
            start, target = self.see(frames[:, 0]), self.encoder(frames[:, 1])
            predicted = self.dynamics.step(start, action)[1].objects.state
            # The batch is in random order, so a neighbour in it is a random other frame.
            return contrastive_losses(predicted, target, start.state, start.state.roll(1, dims=0))

        model, schedule = nn.ModuleList([self.encoder, self.dynamics]), SCHEDULES[settings.schedule]
        main = GradientStage("model", model, lambda rng: loss, settings.steps, settings.learning_rate, schedule)
        if self.roster is None:
            return [main]
        return [
            GradientStage("roster", self.roster, lambda rng: roster_loss, settings.roster_steps, 1e-2, share=0.1),
            main,
        ]
