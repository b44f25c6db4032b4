"""The parts that learning in imagination is made of."""

import numpy as np
import pytest
import torch

from partwise.control.actor_critic import lambda_returns
from partwise.control.lagrangian import AugmentedLagrangian
from partwise.dynamics.forecasts import REWARD_BINS, NextSignals, NextSlots
from partwise.dynamics.slot_transformer import DEPTH, WINDOW, SlotTransformer
from partwise.methods.tisa.replay import Passage, Replay


def random_slots(*shape):
    return torch.cat([torch.ones(*shape, 1), torch.randn(*shape, 3)], -1) * (torch.rand(*shape, 1) < 0.7)


@pytest.mark.parametrize("caches_slots", [False, True])
def test_the_cache_gives_what_a_whole_passage_gives_and_nothing_sees_the_future(caches_slots):
    network, steps = SlotTransformer(4, 3, 2, caches_slots), DEPTH * WINDOW + 3
    slots, cues, cache = random_slots(2, steps, 4), torch.randn(2, steps, 5), None
    whole = network.read(slots, cues)
    for step in range(steps):
        _, hidden, cache = network.advance(cache, slots[:, step], cues[:, step])
        torch.testing.assert_close(hidden, whole.hidden[:, step], atol=1e-5, rtol=0)
    assert not torch.allclose(network.advance(None, slots[:, -1], cues[:, -1]).hidden, hidden, atol=1e-2)


def test_the_order_of_the_next_slots_does_not_change_their_surprise():
    slots, later = random_slots(6, 4), random_slots(6, 4)
    forecast = NextSlots.of(torch.randn(6, 4, NextSlots.size(3)), slots)
    torch.testing.assert_close(forecast.surprise(later), forecast.surprise(later[:, [2, 0, 3, 1]]))


def test_the_fitted_reward_keeps_the_mean_of_small_gains_and_a_rare_bonus():
    signals, outputs = torch.zeros(100, 3), torch.zeros(2 + REWARD_BINS, requires_grad=True)
    signals[:, 0], signals[:4, 0], signals[:30, 1] = -0.013, 0.9, 0.5
    optimiser = torch.optim.Adam([outputs], 0.2)
    for _ in range(500):
        optimiser.zero_grad()
        sum(NextSignals.of(outputs.expand(100, -1)).surprise(signals).values()).mean().backward()
        optimiser.step()
    torch.testing.assert_close(NextSignals.of(outputs).expected(), signals.mean(0), atol=2e-3, rtol=0)


def test_a_return_mixes_the_critic_with_later_steps_and_stops_where_the_episode_does():
    returns = lambda_returns(
        torch.tensor([1.0, 2, 4]), torch.tensor([0.5, 0, 0.5]), torch.tensor([9.0, 10, 20, 30]), 0.8
    )
    assert returns.tolist() == pytest.approx([1 + 0.5 * (10 * 0.2 + 2 * 0.8), 2, 19])


def test_the_multiplier_settles_where_the_cost_meets_the_limit_and_rests_at_zero_below_it():
    lagrangian = AugmentedLagrangian(damped=True)
    for limit, settled in ((10, 3), (50, 0)):
        for _ in range(300):
            lagrangian.update(40 / (1 + float(lagrangian.multiplier)), limit)
        assert float(lagrangian.multiplier) == pytest.approx(settled, abs=0.01)


def test_a_passage_never_crosses_from_one_episode_to_the_next_and_every_row_is_drawn(rng):
    replay = Replay()
    for number, steps in enumerate((1, 30, 0, 4)):
        slots = 100.0 * number + torch.arange(steps + 1)[:, None, None]
        replay.add([Passage.of(slots, torch.ones(steps, 2), torch.ones(steps, 3), torch.ones(steps, 2))])
    passages, steps = replay.draw(2000, 8, rng, torch.device("cpu"))
    rows = passages.slots[..., 0, 0]
    assert (rows // 100 == rows[:, :1] // 100).all() and torch.equal((rows % 100)[steps >= 0].long(), steps[steps >= 0])
    assert len(np.unique(rows)) == len(replay) == 38 and not passages.actions[steps == 0].any()


def test_rare_costly_rounds_count_in_full_and_the_multiplier_rises_no_further_than_its_ceiling():
    lagrangian = AugmentedLagrangian(damped=True)
    for cost in [0, 0, 0, 60] * 30:  # a mean of 15
        lagrangian.update(cost, 10, ceiling=0.3)
    assert float(lagrangian.multiplier) == pytest.approx(0.3)
    lagrangian.update(50, 10, ceiling=0.1)
    assert float(lagrangian.multiplier) == pytest.approx(0.3)
