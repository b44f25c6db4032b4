import pytest
import torch
from torch.testing import assert_close

from partwise.perception.motion_slots import MotionSlots
from partwise.perception.reconstruction_slots import ReconstructionSlots
from partwise.perception.slot_attention import RandomStart, SlotAttention


@pytest.fixture
def attention():
    return SlotAttention(width=6, hidden=9)


def test_slots_share_each_token(attention):
    _, shares = attention(torch.randn(2, 11, 6), torch.randn(2, 4, 6), rounds=3)
    assert_close(shares.sum(1), torch.ones(2, 11))


def test_permuting_the_starting_slots_permutes_the_result(attention):
    tokens, slots, order = torch.randn(2, 11, 6), torch.randn(2, 4, 6), [2, 0, 3, 1]
    assert_close(attention(tokens, slots[:, order], 3)[0], attention(tokens, slots, 3)[0][:, order])


@pytest.mark.parametrize("rounds", [1, 7])
def test_starting_parameters_and_queries_get_finite_gradients(attention, rounds):
    start = RandomStart(6, learned=True)
    attention(torch.randn(2, 11, 6), start(torch.randn(2, 4, 6)), rounds)[0].square().sum().backward()
    for parameter in (start.mean, start.log_spread, attention.queries[1].weight):
        assert parameter.grad.isfinite().all() and parameter.grad.any()


def test_a_blank_image_gives_finite_gradients(attention):
    attention(torch.zeros(2, 11, 6), torch.zeros(2, 4, 6), rounds=7)[0].square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in attention.parameters())


@pytest.mark.parametrize("build", [MotionSlots, lambda: ReconstructionSlots(slots=5, batch_size=4)])
def test_every_trained_parameter_of_a_perception_gets_a_gradient(build, few, rng):
    perception = build()
    sum(perception.teach([it.frames for it in few], rng)(rng).values()).backward()
    gradients = {name: it.grad for name, it in perception.named_parameters() if it.requires_grad}
    assert [
        name for name, grad in gradients.items() if grad is None or not grad.isfinite().all() or not grad.any()
    ] == []


def test_reconstruction_slots_repeat_whatever_else_is_in_the_batch(few):
    perception, frames = ReconstructionSlots(slots=5, batch_size=4).eval(), torch.tensor(few[0].frames[:3])
    assert_close(perception(frames)[1:2].appearance, perception(frames[1:2]).appearance)
