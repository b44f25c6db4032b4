"""Your own dynamics on the slots of an existing run: python own_dynamics.py DATA RUN NEW_RUN"""

import sys
from dataclasses import replace

import torch

import partwise
from partwise.parts import ActionAttention, HowmSettings, Motion, Outcome, mlp


class Loner(torch.nn.Module):  # it can learn about walls, but no object knows of any other
    def __init__(self, spec):
        super().__init__()
        self.binding, self.is_free = ActionAttention(spec, code_size=2), mlp(5, 64, 64, 1)

    def start(self, context, past_actions=None):
        return context[:, -1]

    def step(self, objects, action, rng=None):
        code, acted = self.binding(self.binding.prepare(objects), action)  # [B,K,3]: a shift, and "it is me"
        moves, shift = self.is_free(torch.cat([objects.state, code], dim=-1))[..., 0], code[..., :2]
        objects = replace(objects, state=objects.state + (moves > 0)[..., None] * shift)
        return objects, Outcome(objects, motion=Motion(moves, shift, acted))


METHOD = {"default": HowmSettings(dynamics="own_dynamics:Loner")}  # partwise bench ... --methods own_dynamics:METHOD
if __name__ == "__main__":
    model = partwise.train("own_dynamics:METHOD", sys.argv[1], init=sys.argv[2], out=sys.argv[3], slot_steps=0)
    print(partwise.evaluate(model, goals=0)["figures"]["position_error@1"])
