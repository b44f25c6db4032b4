"""Put schemas in order, count what really followed when each decided, and say how much they explain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from partwise.core.schemas import ALONG, AT, MATTER, REWARD, Chance, Condition, Schema
from partwise.dynamics.schemas.evidence import Evidence

LEAST_SHARE, LEAST_RANDOMNESS = 0.02, 0.05
"""Of one outcome, and of all but the likeliest. Rarer ones tend to have hidden causes, and a planner would wait for
them in vain; they are left to surprise it."""

LEAST_CASES, UNSEEN_CASES, LEAST_DOUBT, LEAST_P_VALUE = 3, 0.3, 0.002, 0.001

SUITS = 0.75
"""The least share of the changes that schemas must explain."""

Pace = tuple[int, int]
Tally = dict[Pace, Counter[tuple[int, int, bool]]]
"""For each pace that a schema foretold, how often each move followed, as in `Chance`."""


def calibrate(schemas: Sequence[Schema], evidence: Evidence, certain: bool = False) -> list[Schema]:
    """Schemas and rows of one shape. Those that hardly get to decide are dropped."""
    kept, tallies = list[Schema](), list[Tally]()
    for rewarding in (False, True):
        undecided = np.ones(len(evidence), bool)
        for schema in _in_order([it for it in schemas if (it.effect.kind == REWARD) == rewarding], evidence):
            decided = evidence.outcomes(rows := undecided & evidence.fires(schema.conditions))
            if (right := int(decided.judge(schema.effect)[0].sum())) >= (1 if certain or rewarding else LEAST_CASES):
                counted, tally, undecided = replace(schema, fired=len(decided), right=right), Tally(), undecided & ~rows
                if not (certain or rewarding):
                    tally, doubt = _tally(schema, decided)
                    counted = replace(counted, doubt=doubt, familiar=_familiar(schema, evidence, rows))
                kept.append(counted)
                tallies.append(tally)
    return [replace(it, chances=_chances(tally, tallies)) for it, tally in zip(kept, tallies, strict=True)]


def _in_order(schemas: Sequence[Schema], evidence: Evidence) -> list[Schema]:
    """The best attested first, except that an exception goes before the rule that it corrects."""
    fires = {it: evidence.fires(it.conditions) for it in schemas}
    right, ordered = {it: evidence.judge(it.effect)[0] & fires[it] for it in schemas}, list[Schema]()
    for new in sorted(fires, key=lambda it: -right[it].sum()):
        beats = [(right[new] & fires[old]).sum() > (right[old] & fires[new]).sum() for old in ordered]
        ordered.insert([*beats, True].index(True), new)
    return ordered


def _familiar(schema: Schema, evidence: Evidence, rows: np.ndarray) -> tuple[Condition, ...]:
    """The places on and around the thing's path that were always free, or never, in these rows."""
    close = [it for it in evidence.features if it.attribute == MATTER and (it.place == ALONG or it[:3] == (AT, 0, 0))]
    seen = {it: np.unique(evidence.values[:, evidence.features.index(it)][rows]).tolist() for it in close}
    constant = (Condition(feature, values[0], values[0]) for feature, values in seen.items() if len(values) == 1)
    return tuple(it for it in constant if it not in schema.conditions and not evidence.fires([it]).all())


def _tally(schema: Schema, decided: Evidence) -> tuple[Tally, float]:
    """And the doubt: an outcome in another direction that was seen just once may have more of its like."""
    (dx, dy), cases, (hits, near) = decided.moves_by(schema.effect), decided.cases, decided.judge(schema.effect)
    along = cases["dx"] * np.where(dx < 0, -1, 1), cases["dy"] * np.where(dy < 0, -1, 1)
    columns, tally, flukes = (abs(dx), abs(dy), *along, cases["vanished"], hits | near), Tally(), 0
    for (x, y, *move, foreseen), count in Counter(zip(*(it.tolist() for it in columns), strict=True)).items():
        if foreseen or count > 1:
            tally.setdefault((x, y), Counter())[tuple(move)] = count
        else:
            flukes += 1
    doubt = (flukes + UNSEEN_CASES) / (len(decided) + UNSEEN_CASES)
    return tally, doubt if doubt >= LEAST_DOUBT else 0.0


def _chances(own: Tally, every: Sequence[Tally]) -> tuple[Chance, ...]:
    """Schemas that chance affects share their counts at a pace, unless those differ by more than sampling explains."""
    chances, others = list[Chance](), [it for it in every if it is not own and _is_random(it) and _is_random(own)]
    for pace, counts in own.items():
        pooled = sum((it[pace] for it in others if pace in it and _alike(counts, it[pace])), counts)
        likely = {move: count for move, count in pooled.most_common() if count >= LEAST_SHARE * pooled.total()}
        if max(pooled.values()) > (1 - LEAST_RANDOMNESS) * pooled.total():
            likely = dict(pooled.most_common(1))
        chances += [Chance._make((*pace, *move, count / sum(likely.values()))) for move, count in likely.items()]
    return tuple(chances)


def _is_random(tally: Tally) -> bool:
    return any(len(counts) > 1 for counts in tally.values())


def _alike(first: Counter, second: Counter) -> bool:
    """By Pearson's test."""
    seen = np.array([[counts[move] for move in first | second] for counts in (first, second)])
    expected = np.outer(seen.sum(1), seen.sum(0)) / seen.sum()
    return bool(
        seen.shape[1] == 1 or chdtrc(seen.shape[1] - 1, ((seen - expected) ** 2 / expected).sum()) > LEAST_P_VALUE
    )


def share_explained(schemas: Sequence[Schema], evidence: Evidence) -> float | None:
    """Of all changes, those whose direction the deciding schema had right, if it is right more often than not."""
    changed = evidence[evidence.changed]
    undecided, explained = np.ones(len(changed), bool), 0
    for schema in (it for it in schemas if it.effect.kind != REWARD):
        rows = undecided & (changed.cases["shape"] == schema.shape) & changed.fires(schema.conditions)
        hits, near = changed.judge(schema.effect)
        undecided, explained = (
            undecided & ~rows,
            explained + (rows & (hits | near)).sum() * (2 * schema.right > schema.fired),
        )
    changes = len(changed) + evidence.unstated
    return float(explained / changes) if changes else None
