import numpy as np
import pytest
import torch
from helpers import arrays, random_objects, staged
from torch.testing import assert_close

from partwise import PartwiseError
from partwise.core.actions import ActionLayout
from partwise.core.protocols import DynamicsSpec, unroll
from partwise.dynamics.action_gnn import ActionGnn
from partwise.dynamics.transitions import FlatNetwork, SummingGraph

SPEC = DynamicsSpec(appearance_size=7, state_size=2, actions=ActionLayout.of([np.arange(12)], 12, 0))


def last_state(dynamics, scenes):
    return unroll(dynamics, scenes[:, None], torch.tensor([[3, 9], [4, 0]]))[-1].objects.state


def test_the_order_of_slots_matters_only_to_the_flat_transition():
    scenes, order = random_objects(2, 5), torch.tensor([[3, 0, 4, 1, 2]])
    for dynamics, equivariant in ((ActionGnn(SPEC), True), (ActionGnn(SPEC, transition=FlatNetwork), False)):
        shuffled, plain = last_state(dynamics, scenes.reorder(order)), last_state(dynamics, scenes)
        assert torch.allclose(shuffled, plain[:, order[0]], atol=1e-5) == equivariant


def test_absent_slots_change_nothing():
    dynamics, scenes = ActionGnn(SPEC), random_objects(2, 3)
    assert_close(last_state(dynamics, scenes.pad(6))[:, :3], last_state(dynamics, scenes))


def test_the_summing_graph_equals_its_published_formula():
    graph, state, code = SummingGraph(2, 4, 8), torch.randn(3, 5, 2), torch.randn(3, 5, 4)
    edges = [sum(graph.edge(torch.cat([state[:, i], state[:, j]], -1)) for j in range(5) if j != i) for i in range(5)]
    assert_close(graph(state, code), graph.node(torch.cat([state, code, torch.stack(edges, 1)], -1)))


@pytest.mark.parametrize(
    ("action", "shift"), [(4 * 2 + 2, (0, 10)), (4 * 2 + 1, (0, 0)), (4 * 2, (0, 0)), (4 * 7 + 2, (0, 0))]
)
def test_a_trained_model_knows_moves_blockers_walls_and_absent_objects(model, action, shift):
    frames = staged([2, 5], [(0, 1), (0, 2)]).render()[None]
    start, after = model.perceive(frames).position[0], model.predict(frames, [[action]]).position[0, 0]
    order = start[:, 0].argsort()
    assert_close((after - start)[order], torch.tensor([shift, (0, 0)]).float(), atol=1, rtol=0)


def test_actions_bind_to_the_slots_of_their_objects(model):
    scene = model.perceive(staged([1, 4, 6], [(0, 4), (0, 0), (0, 2)]).render()[None])
    by_column = model.binding(scene)[0][:, scene.position[0, :, 0].argsort()]
    assert by_column[[4, 6, 1]].tolist() == np.eye(3).tolist()


def test_context_predicts_from_its_last_frame(model, unseen):
    frames, actions = arrays(unseen[:4])
    with_context = model.predict(frames[:, :3], actions[:, 2:], past_actions=actions[:, :2])
    assert with_context.position.shape == (4, 3, 4, 2)
    assert_close(with_context.position, model.predict(frames[:, 2], actions[:, 2:]).position, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("actions", "message"), [([[36]], "never seen action 36"), ([[0.5]], "whole-number"), ([0], r"\[1,T\]")]
)
def test_bad_actions_are_refused(model, unseen, actions, message):
    with pytest.raises(PartwiseError, match=message):
        model.predict(unseen[0].frames[:1], actions)
