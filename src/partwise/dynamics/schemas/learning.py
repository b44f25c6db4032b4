"""Learn the schemas of each shape in turn: those that give reward, and those that change it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import median_low

import numpy as np

from partwise.core.schemas import BECOMES, FLIPS, KEEPS, MOVE, REWARD, VANISH, Effect, Schema
from partwise.dynamics.schemas.chances import SUITS, calibrate, share_explained
from partwise.dynamics.schemas.covering import Covering
from partwise.dynamics.schemas.evidence import Evidence
from partwise.dynamics.schemas.refining import MOST_ROWS

MOST_COPIES = 30
"""Of one window."""

MOST_EFFECTS, MOST_REWARDS = 150, 8

ATTEMPTS, HASTY_ATTEMPTS = 700, 6
"""For a shape; and once so much has gone unexplained that schemas cannot suit the data, whatever the others show."""


@dataclass(frozen=True)
class Learner:
    most: int
    """Schemas in all."""
    exact: bool = False
    """As published: a schema may never be wrong, once each window is given its commonest outcome."""

    def learn(self, evidence: Evidence, earlier: Sequence[Schema], rng: np.random.Generator) -> list[Schema]:
        """Of `earlier` schemas, those that the evidence still bears out are kept, mended if need be."""
        evidence = replace(evidence, rewards=_pooled(evidence.rewards))
        shapes, counts = np.unique(evidence.cases["shape"][evidence.changed], return_counts=True)
        schemas, culprits, unexplained = list[Schema](), _culprits(evidence), 0.0
        for shape, left in zip(shapes[np.argsort(counts)].tolist(), range(len(shapes), 0, -1), strict=True):
            own = np.flatnonzero(evidence.cases["shape"] == shape)
            kept, room = [it for it in earlier if it.shape == shape], (self.most - len(schemas)) // left
            rows = own[_thinned(whole := evidence[own], kept, rng)]
            attempts = HASTY_ATTEMPTS if unexplained > (1 - SUITS) * counts.sum() else ATTEMPTS
            search = Covering(sample := evidence[rows], self.exact, attempts, rng)
            found = search.cover(_rewards(sample, culprits[rows]), culprits[rows], kept, room // 2)
            found += search.cover(_changes(sample), sample.changed, kept, room - len(found))
            schemas += calibrate(found + ([] if self.exact else _with_vanishing(found, whole)), whole, self.exact)
            unexplained += whole.changed.sum() * (1 - (share_explained(schemas, whole) or 0))
        return schemas


def _pooled(rewards: np.ndarray) -> np.ndarray:
    """Where rewards take many values, all but the commonest become the mean of those of their sign."""
    amounts, counts = np.unique(rewards[rewards != 0], return_counts=True)
    if len(amounts) <= MOST_REWARDS:
        return rewards
    pooled, rare = rewards.copy(), np.isin(rewards, amounts[counts * (MOST_REWARDS - 2) < counts.sum()])
    for alike in (rare & (rewards > 0), rare & (rewards < 0)):
        pooled[alike] = float(f"{rewards[alike].sum() / max(alike.sum(), 1):.2g}")
    return pooled


def _with_vanishing(found: Sequence[Schema], evidence: Evidence) -> list[Schema]:
    """Reward schemas for the causes of vanishing that mostly came with a reward, however rarely they were seen.

    Without them a planner would find ways to lose a thing at no cost.
    """
    rewarding = []
    for schema in (it for it in found if it.effect.kind == VANISH):
        fired = evidence.cases[evidence.fires(schema.conditions)]
        rewards = evidence.rewards[fired["step"]].tolist()
        if rewards and (usual := median_low(rewards)):
            rewarding.append(replace(schema, effect=Effect(REWARD, reward=usual)))
    return rewarding


def _changes(evidence: Evidence) -> list[Effect]:
    """Every way to describe what happened, the commonest first; of those that fit alike, plain numbers first."""
    cases, counts = evidence.cases[evidence.changed], dict[Effect, int]()
    moves, times = np.unique(cases[["vx", "vy", "dx", "dy", "vanished"]], return_counts=True)
    for (vx, vy, dx, dy, vanished), count in zip(moves.tolist(), times.tolist(), strict=True):
        across, down = (
            [(BECOMES, d), *((k, 0) for k in (KEEPS, FLIPS) if k * v == d)] for v, d in ((vx, dx), (vy, dy))
        )
        for effect in [Effect(VANISH)] if vanished else [Effect(MOVE, *x, *y) for x, y in product(across, down)]:
            counts[effect] = counts.get(effect, 0) + count
    return sorted(counts, key=lambda it: (-counts[it], abs(it.across) + abs(it.down)))[:MOST_EFFECTS]


def _rewards(evidence: Evidence, culprits: np.ndarray) -> list[Effect]:
    amounts, counts = np.unique(evidence.rewards[evidence.cases["step"][culprits]], return_counts=True)
    return [Effect(REWARD, reward=amount) for amount in amounts[np.argsort(-counts)][:MOST_REWARDS].tolist()]


def _culprits(evidence: Evidence) -> np.ndarray:
    """[N] bool. A reward has no place: it is put down to what vanished in its step, or else to what changed."""
    steps, rank = evidence.cases["step"], evidence.cases["vanished"].astype(int) + evidence.changed
    highest = np.zeros(len(evidence.rewards), int)
    np.maximum.at(highest, steps, rank)
    return (rank == highest[steps]) & (evidence.rewards[steps] != 0)


def _thinned(evidence: Evidence, earlier: Sequence[Schema], rng: np.random.Generator) -> np.ndarray:
    """The rows to learn from. Rare outcomes are all kept, and like ones stand together so that they share words."""
    windows, cases = evidence.windows, evidence.cases
    outcomes = np.unique(cases[["vanished", "vy", "vx", "dy", "dx"]], return_inverse=True)[1]
    rows = rng.permutation(len(evidence))
    rows = rows[_rank_among_equals(windows[rows]) < MOST_COPIES]
    kinds = outcomes
    # The few rows that refute a schema, or justify a condition, would be lost among those in which nothing happens.
    for schema in (it for it in earlier if it.conditions and len(rows) > MOST_ROWS):
        unmet = np.stack([~evidence.fires([it]) for it in schema.conditions])
        nearly = np.select([unmet.sum(0) == 0, unmet.sum(0) == 1], [1, 2 + unmet.argmax(0)]) * ~evidence.changed
        kinds = np.unique(kinds * (len(unmet) + 2) + nearly, return_inverse=True)[1]
    rows = rows[np.argsort(_rank_among_equals(kinds[rows]), kind="stable")[:MOST_ROWS]]
    return rows[np.argsort(outcomes[rows], kind="stable")]


def _rank_among_equals(values: np.ndarray) -> np.ndarray:
    order, ranks = np.argsort(values, kind="stable"), np.empty(len(values), int)
    ranks[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return ranks
