import itertools
import math

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from partwise.evaluation.equivariance import equivariance_error
from partwise.evaluation.exact import GridView, pick
from partwise.evaluation.ranking import hits_at_one, mean_reciprocal_rank, ranks
from partwise.evaluation.segmentation import foreground_ari, identity_switches, mean_best_overlap, mean_iou


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_model_that_sees_nothing_ranks_last(value):
    assert ranks(np.full((4, 4), value)).tolist() == [4] * 4


def test_each_target_ranks_the_predictions_of_its_pool_or_scene():
    energy = np.array([[1, 0, 9], [2, 3, 9], [5, 1, 0]])
    assert ranks(energy).tolist() == [1, 3, 1]
    assert ranks(energy, np.array([0, 0, 1])).tolist() == [1, 2, 1]
    assert (hits_at_one(ranks(energy)), mean_reciprocal_rank(ranks(energy))) == pytest.approx((2 / 3, 7 / 9))


@pytest.mark.parametrize(
    ("true", "found", "ari"),
    [
        ([0, 0, 0], [3, 3, 3], 1),
        ([-1, 0], [0, 2], 1),
        ([-1, -1], [0, 1], None),
        ([0, 0, 1, 1], [0, 1, 0, 1], -0.5),
        ([0, 0, 0, 0], [0, 0, 1, 1], 0),
    ],
)
def test_ari_on_small_cases(true, found, ari):
    assert foreground_ari(np.array(true), np.array(found)) == pytest.approx(ari)


def test_ari_agrees_with_scikit_learn_and_miou_never_exceeds_mbo(rng):
    for _ in range(20):
        true = rng.integers(-1, 4, (9, 7))
        found = np.where(rng.random(true.shape) < 0.5, true, rng.integers(-1, 3, true.shape))
        assert foreground_ari(true, found) == pytest.approx(adjusted_rand_score(true[true >= 0], found[true >= 0]))
        assert mean_iou(true, found) <= mean_best_overlap(true, found) + 1e-12


def test_miou_punishes_leaks_and_merges():
    true = np.array([0, 0, 1, 1, -1, -1])
    assert mean_iou(true, np.array([1, 1, 0, 0, 0, 0])) == 0.75
    merged = np.array([0, 0, 0, 0, -1, -1])
    assert (mean_iou(true, merged), mean_best_overlap(true, merged)) == (0.25, 0.5)
    assert mean_iou(true, np.full(6, -1)) == 0


def test_swapping_two_slots_costs_two_switches_and_only_the_video_ari():
    true = np.tile([[0, 0, 1, 1]], (4, 1, 1))
    swapped = np.concatenate([true[:2], 1 - true[2:]])
    assert identity_switches(true, true) == (0, 8, 8)
    assert identity_switches(true, swapped) == (2, 8, 8)
    assert identity_switches(true, np.full_like(true, -1)) == (0, 0, 8)
    assert list(map(foreground_ari, true, swapped, strict=True)) == [1] * 4 and foreground_ari(true, swapped) < 0.1


def test_exact_finds_an_oblique_grid_and_notices_one_wrong_object(rng):
    cells = np.array([np.divmod(rng.permutation(25)[:4], 5) for _ in range(60)]).transpose(0, 2, 1).astype(float)

    def seen_at(cells):
        return (cells @ [[4, 3], [-5, 2]] + 20) / (1.2 - 0.03 * cells.sum(-1, keepdims=True))

    seen = seen_at(cells)[:, ::-1] + rng.normal(0, 0.2, cells.shape)
    view = GridView.find(cells, seen)
    placed = pick(seen, view.slots(cells, seen))
    assert view.holds(cells, placed).all()
    placed[:30, 2] = seen_at(cells[:30, 2] + (0, 1))
    placed[30:45, 0] = np.nan
    assert view.holds(cells, placed).tolist() == [False] * 45 + [True] * 15


def test_a_model_that_sees_everything_in_one_place_is_never_exact(rng):
    cells, seen = rng.integers(5, size=(20, 3, 2)).astype(float), np.ones((20, 3, 2))
    assert not GridView.find(cells, seen).holds(cells, seen).any()


LIBRARY, SLOTS, CELLS, VERBS = 4, 2, 3, 2
ARRANGEMENTS = list(itertools.permutations(range(CELLS), SLOTS))


def error_among(objects, probability):
    """Over every transition of scenes drawn from `objects` objects, and every replacement of those objects."""
    states = [
        dict(zip(ids, it, strict=True)) for ids in itertools.combinations(range(objects), SLOTS) for it in ARRANGEMENTS
    ]
    transitions = [(s, actor, verb, after) for s in states for actor in s for verb in range(VERBS) for after in states]

    def replaced(new, state, actor, verb, after):
        return {new[it]: state[it] for it in state}, new[actor], verb, {new[it]: after[it] for it in after}

    pairs = ((it, replaced(new, *it)) for it in transitions for new in itertools.permutations(range(objects)))
    return equivariance_error(probability, pairs)


def through_slots(table, bind=list.index):
    """The model that a table over slots gives, when a scene's objects fill the slots in ascending order."""

    def probability(transition):
        state, actor, verb, after = transition
        if state.keys() != after.keys():
            return 0
        ids = sorted(state)
        before, later = (ARRANGEMENTS.index(tuple(cells[it] for it in ids)) for cells in (state, after))
        return table[before, bind(ids, actor), verb, later]

    return probability


def test_with_correct_binding_the_slot_error_is_n_choose_k_times_the_library_error(rng):
    model = through_slots(rng.dirichlet(np.ones(len(ARRANGEMENTS)), (len(ARRANGEMENTS), SLOTS, VERBS)))
    assert error_among(SLOTS, model) > 0.05
    assert error_among(SLOTS, model) == pytest.approx(math.comb(LIBRARY, SLOTS) * error_among(LIBRARY, model))


def test_a_perfect_slot_model_generalises_only_if_actions_bind_correctly():
    table = np.zeros((len(ARRANGEMENTS), SLOTS, VERBS, len(ARRANGEMENTS)))
    for (index, cells), slot, verb in itertools.product(enumerate(ARRANGEMENTS), range(SLOTS), range(VERBS)):
        moved = tuple(cell + (2 * verb - 1) * (k == slot) for k, cell in enumerate(cells))
        table[index, slot, verb, ARRANGEMENTS.index(moved) if moved in ARRANGEMENTS else index] = 1
    assert error_among(SLOTS, through_slots(table)) == error_among(LIBRARY, through_slots(table)) == 0
    assert error_among(LIBRARY, through_slots(table, bind=lambda ids, actor: actor % SLOTS)) > 0.01
