"""The likeliest future of given actions, step by step, from a transformer that thinks in decisions."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from partwise.dynamics.slot_transformer import Moment
from partwise.methods.model import ROLLOUT_BATCH
from partwise.methods.tisa.units import bounded

if TYPE_CHECKING:
    from partwise.methods.tisa.model import Imaginer


def in_decisions(features: Tensor, repeat: int) -> Tensor:
    """[B,T,A] -> [B,⌈T/repeat⌉,A]: the mean of each `repeat` steps."""
    return torch.stack([it.mean(1) for it in features.split(repeat, 1)], 1)


@torch.no_grad()
def roll_out(model: Imaginer, context: Tensor, actions: Tensor, past_actions: Tensor | None) -> Tensor:
    """context [B,C,K,1+D], actions [B,T,...], past_actions [B,C-1,...] -> slots [B,T,K,1+D].

    Between two decisions, slots move in a straight line. Without past actions only the last frame is used.
    """
    repeat, futures = int(model.units.repeat), []
    for rows in torch.arange(len(context)).split(ROLLOUT_BATCH):
        moment, steps = _warmed(model, context[rows], None if past_actions is None else past_actions[rows]), []
        for action in in_decisions(model.controls.features(actions[rows]), repeat).unbind(1):
            before, moment = moment.slots, _advanced(model, moment, action)
            after, stays = moment.slots, before[..., :1] * moment.slots[..., :1] > 0
            for share in (step / repeat for step in range(1, repeat + 1)):
                steps.append(torch.where(stays, before.lerp(after, share), after if share > 0.5 else before))
        futures.append(torch.stack(steps[: actions.shape[1]], 1))
    return torch.cat(futures)


def _warmed(model: Imaginer, context: Tensor, past_actions: Tensor | None) -> Moment:
    repeat, last = int(model.units.repeat), context.shape[1] - 1
    first = last if past_actions is None else last % repeat
    moment = model.dynamics.advance(None, context[:, first], context.new_zeros(len(context), model.dynamics.cue_size))
    for step in range(first, last, repeat):
        assert past_actions is not None
        action = model.controls.features(past_actions[:, step : step + repeat]).mean(1)
        moment = _advanced(model, moment, action, context[:, step + repeat])
    return moment


def _advanced(model: Imaginer, moment: Moment, action: Tensor, seen: Tensor | None = None) -> Moment:
    forecast = model.dynamics.foresee(moment, action)
    slots = bounded(forecast.slots.likeliest()) if seen is None else seen
    return model.dynamics.advance(moment.cache, slots, model.own_cues(action, forecast.signals.expected()))
