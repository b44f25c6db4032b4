"""Put schemas in order, count what really followed when each decided, and say how much they explain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.core.schemas import ALONG, AT, MATTER, REWARD, Chance, Condition, Schema
from partwise.dynamics.schemas.evidence import Evidence

LEAST_SHARE = 0.02
"""Rarer outcomes are left to surprise the planner."""

LEAST_CASES, UNSEEN_CASES, LEAST_DOUBT = 3, 0.3, 0.002


def calibrate(schemas: Sequence[Schema], evidence: Evidence, certain: bool = False) -> list[Schema]:
    """Schemas and rows of one shape. Those that hardly get to decide are dropped."""
    kept = []
    for rewarding in (False, True):
        undecided = np.ones(len(evidence), bool)
        for schema in _in_order([it for it in schemas if (it.effect.kind == REWARD) == rewarding], evidence):
            decided = evidence.outcomes(rows := undecided & evidence.fires(schema.conditions))
            if (right := int(decided.judge(schema.effect)[0].sum())) >= (1 if certain or rewarding else LEAST_CASES):
                counted, undecided = replace(schema, fired=len(decided), right=right), undecided & ~rows
                if not (certain or rewarding):
                    counted = replace(_with_chances(counted, decided), familiar=_familiar(schema, evidence, rows))
                kept.append(counted)
    return kept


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


def _with_chances(schema: Schema, decided: Evidence) -> Schema:
    """An outcome in another direction that was seen just once counts as doubt: there may be more of its like."""
    (dx, dy), cases, (hits, near) = decided.moves_by(schema.effect), decided.cases, decided.judge(schema.effect)
    along = cases["dx"] * np.where(dx < 0, -1, 1), cases["dy"] * np.where(dy < 0, -1, 1)
    columns = abs(dx), abs(dy), *along, cases["vanished"], hits | near
    counts, paces = Counter(zip(*(it.tolist() for it in columns), strict=True)), Counter[tuple[int, int]]()
    flukes = [outcome for outcome, count in counts.items() if count == 1 and not outcome[-1]]
    for outcome in flukes:
        del counts[outcome]
    for outcome, count in counts.items():
        paces[outcome[:2]] += count
    likely = {outcome: count for outcome, count in counts.most_common() if count >= LEAST_SHARE * paces[outcome[:2]]}
    chances = [
        Chance._make([*outcome[:-1], count / sum(n for other, n in likely.items() if other[:2] == outcome[:2])])
        for outcome, count in likely.items()
    ]
    doubt = (len(flukes) + UNSEEN_CASES) / (len(decided) + UNSEEN_CASES)
    return replace(schema, chances=tuple(chances), doubt=doubt if doubt >= LEAST_DOUBT else 0.0)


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
