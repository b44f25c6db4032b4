"""A transformer over a window of slots, actions, rewards and costs, with a key-value cache.

A step has a token for each slot, and a summary token that starts from the last action, reward and cost. Tokens attend
to their own step and to the cache. Slots [...,K,1+D] are a presence and a standardised latent, or zeros.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import each, masked_mean, mlp
from partwise.dynamics.forecasts import RARE_COST, REWARD_BINS, NextSignals, NextSlots

WIDTH, EFFECT, DEPTH, HEADS = 64, 96, 2, 4
WINDOW, OUTLOOK = 7, 8
"""Steps that a layer looks back, and that the summary is taught to look ahead."""

EMPHASIS = 3.0
"""A head has few inputs for the action and the slot, beside many for the hidden state. This evens them out."""

FEEDBACK = 3
"""A cue is the last action's features, and then the reward, the cost, and whether those were told or only guessed."""


class Moment(NamedTuple):
    """All that is known at one step. Any leading axes."""

    slots: Tensor
    """[...,K,1+D]."""
    hidden: Tensor
    """[...,1+K,WIDTH], the summary first."""
    cache: Tensor
    """[...,DEPTH,WINDOW,M,2·WIDTH]: keys and values of M tokens from each of the latest steps, this one last."""

    def at(self, index: object) -> Moment:
        return Moment(*(it[index] for it in self))  # type: ignore[index]


class Forecast(NamedTuple):
    slots: NextSlots
    signals: NextSignals


class SlotTransformer(nn.Module):
    def __init__(self, slots: int, latent_size: int, action_size: int, caches_slots: bool) -> None:
        """Without `caches_slots`, a step is remembered by its summary alone, which is several times quicker."""
        super().__init__()
        self.cached, self.cue_size = 1 + slots * caches_slots, action_size + FEEDBACK
        self.embed_slot, self.embed_cue = mlp(1 + latent_size, WIDTH, WIDTH), mlp(self.cue_size, WIDTH, WIDTH)
        self.spare = nn.Parameter(0.3 * torch.randn(1 + slots, WIDTH))  # so that empty slots can fill differently
        self.layers = nn.ModuleList(_Layer() for _ in range(DEPTH))
        self.norm = nn.LayerNorm(WIDTH)
        self.effect = mlp(WIDTH + 1 + latent_size + action_size, EFFECT, EFFECT).append(nn.ReLU())
        self.slot_head = nn.Linear(EFFECT, NextSlots.size(latent_size))
        self.signal_head = mlp(WIDTH + action_size + EFFECT, 128, 128, 2 + REWARD_BINS)
        self.outlook_head = mlp(WIDTH + action_size, 128, OUTLOOK)
        with torch.no_grad():
            self.slot_head.weight.mul_(0.3)

    def read(self, slots: Tensor, cues: Tensor, cache: Tensor | None = None) -> Moment:
        """slots [B,T,K,1+D], the cues [B,T,C] that lead to them, and what came before -> Moments [B,T]."""
        if cache is None:
            cache = slots.new_zeros(len(slots), DEPTH, WINDOW, self.cached, 2 * WIDTH)
        empty = slots[..., 0] == 0
        tokens = each(self.embed_slot, slots) + functional.embedding(empty.cumsum(-1) * empty, self.spare)
        hidden, caches = torch.cat([each(self.embed_cue, cues)[:, :, None], tokens], 2), []
        for layer, earlier in zip(self.layers, cache.unbind(1), strict=True):
            hidden, later = layer(hidden, earlier)
            caches.append(later)
        return Moment(slots, self.norm(hidden), torch.stack(caches, 2))

    def advance(self, cache: Tensor | None, slots: Tensor, cues: Tensor) -> Moment:
        """As `read`, for one step: slots [B,K,1+D], cues [B,C] -> Moments [B]."""
        return self.read(slots[:, None], cues[:, None], cache).at((slice(None), 0))

    def foresee(self, moment: Moment, actions: Tensor) -> Forecast:
        """actions [...,A] as features. Reward and cost come from the summary, and from what each slot makes of them."""
        actions = EMPHASIS * actions
        shared = actions[..., None, :].expand(*moment.slots.shape[:-1], -1)
        effects = each(self.effect, torch.cat([moment.hidden[..., 1:, :], EMPHASIS * moment.slots, shared], -1))
        inputs = moment.hidden[..., 0, :], actions, (effects * moment.slots[..., :1]).sum(-2)
        signals = NextSignals.of(each(self.signal_head, torch.cat(inputs, -1)))
        return Forecast(NextSlots.of(self.slot_head(effects), moment.slots), signals)

    def outlook_surprise(self, moments: Moment, actions: Tensor, costs: Tensor) -> Tensor:
        """Nats for foreseeing from moments [B,T] the costs [B,T] of the decisions after the next; -1 is unknown.

        A danger is plain to see once it is near. Only this asks the summary to keep one in mind that has left the view.
        """
        later = functional.pad(costs, (0, OUTLOOK), value=-1).unfold(1, OUTLOOK, 1)[:, 1:]
        logits = each(self.outlook_head, torch.cat([moments.hidden[..., 0, :], actions], -1)) + RARE_COST
        nats = functional.binary_cross_entropy_with_logits(logits, later.relu(), reduction="none")
        return masked_mean(nats, later >= 0)


def as_cues(actions: Tensor, signals: Tensor, told: Tensor | bool) -> Tensor:
    """actions [...,A], signals [...,≥2] that start with the reward and the cost, and told [...] -> [...,A+FEEDBACK]."""
    flag = torch.as_tensor(told).to(actions).expand(actions.shape[:-1])
    return torch.cat([actions, (10 * signals[..., :2]).asinh(), flag[..., None]], -1)


class _Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.ages = nn.Parameter(0.5 * torch.randn(WINDOW, 1, 2 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.refine = nn.Sequential(nn.LayerNorm(WIDTH), mlp(WIDTH, 2 * WIDTH, WIDTH))

    def forward(self, hidden: Tensor, cache: Tensor) -> tuple[Tensor, Tensor]:
        """hidden [B,T,N,W] and the cache [B,WINDOW,M,2W] before them -> new ones, and the cache after each step."""
        queries, own = self.project(hidden).split([WIDTH, 2 * WIDTH], -1)
        series, steps = torch.cat([cache, own[:, :, : cache.shape[2]]], 1), hidden.shape[1]
        windows = series[:, torch.arange(steps + 1)[:, None] + torch.arange(WINDOW)]  # [B,T+1,WINDOW,M,2W]
        keys, values = torch.cat([own, (windows[:, :-1] + self.ages).flatten(2, 3)], 2).chunk(2, -1)
        heads = (it.flatten(0, 1).unflatten(-1, (HEADS, -1)).transpose(1, 2) for it in (queries, keys, values))
        hidden = hidden + self.mix(functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape_as(hidden))
        return hidden + each(self.refine, hidden), windows[:, 1:]
