"""Turn a recording into the first episodes of the replay."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from partwise.core.errors import SettingsError
from partwise.core.layers import fill
from partwise.core.objects import Objects
from partwise.core.progress import progress
from partwise.data.episodes import Episode, Episodes
from partwise.methods.tisa.replay import Passage
from partwise.methods.tisa.rollouts import in_decisions

if TYPE_CHECKING:
    from partwise.methods.tisa.model import Imaginer

LONG_EPISODE, USUAL_REPEAT = 100, 5


@torch.no_grad()
def remember(model: Imaginer, episodes: Episodes) -> None:
    """Units that come from a parent run stay as they are, since its networks depend on them."""
    episodes, units = episodes.like(it for it in episodes if len(it)), model.units
    if units.repeat and model.settings.action_repeat not in (0, int(units.repeat)):
        raise SettingsError(f"the parent run holds a decision for {int(units.repeat)} steps; leave action_repeat out")
    is_long = np.median(list(map(len, episodes))) >= LONG_EPISODE
    repeat, scenes = int(units.repeat) or model.settings.action_repeat or (USUAL_REPEAT if is_long else 1), []
    with progress("perceiving", len(episodes)) as update:
        for episode in episodes:
            steps = np.r_[: len(episode) : repeat, len(episode)]
            truths = [{name: values[step] for name, values in episode.truth.items()} for step in steps]
            scenes.append(model.sight(episode.frames[steps], truths))
            update(len(scenes))
    if not units.repeat:
        units.fit(Objects.cat(scenes))
    fill(units, repeat=repeat, episode_length=episodes.steps / len(episodes) / repeat)
    passages = []
    for episode, seen, actions in zip(episodes, scenes, model.signature.actions_of(episodes), strict=True):
        features, signals = model.features_of(actions[None]), _signals(episode, repeat).to(model.device)
        units.notice(signals)
        passages.append(Passage.of(units.slots(seen), in_decisions(features, repeat)[0], signals, 0 * signals[:, :2]))
    model.replay.arrays = {}
    model.replay.add(passages)


def _signals(episode: Episode, repeat: int) -> Tensor:
    """[decisions,3]."""
    ended = (np.arange(len(episode)) == len(episode) - 1) & episode.terminated
    costs = np.zeros(len(episode)) if episode.costs is None else episode.costs
    steps = np.column_stack([episode.arrays()["rewards"], costs, ended]).astype(np.float32)
    return torch.from_numpy(np.add.reduceat(steps, np.arange(0, len(episode), repeat)))
