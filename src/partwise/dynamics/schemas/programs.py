"""The linear programs that find a schema's conditions, solved by HiGHS.

A weight w between 0 and 1 says whether each condition is used, and the schema fires on a row x if (1 - x)·w is 0.
"""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from partwise.dynamics.schemas.literals import Literals, rows_of

NEW_ROWS, NEW_COLUMNS, USED = 24, 16, 1e-6
ROUNDS, EXACT_ROUNDS = 3, 30
LOST_POSITIVE, FIRED_NEGATIVE = 3.0, 6.0


def tolerant_program(
    literals: Literals, seed: int, positives: np.ndarray, negatives: np.ndarray, rng: np.random.Generator
) -> list[int]:
    """Conditions that hold on the seed row, keep many positives and let few negatives through; both are bits."""
    kept = literals.count(positives)
    prices = literals.costs + LOST_POSITIVE * (kept[-1] - kept[:-1])
    return _cover(literals, literals.on(np.array([seed]))[0], prices, negatives, FIRED_NEGATIVE, rng) or []


def exact_programs(
    literals: Literals, seed: int, positives: np.ndarray, negatives: np.ndarray, rng: np.random.Generator
) -> list[int] | None:
    """The paper's two: fire on no negative and on most positives, then do so with the fewest conditions."""
    kept = literals.count(positives)
    prices = kept[-1] - kept[:-1] + literals.costs / 1000
    if (chosen := _cover(literals, literals.on(np.array([seed]))[0], prices, negatives, None, rng)) is None:
        return None
    solved = literals.count(literals.where(chosen) & positives)
    chosen = _cover(literals, solved[:-1] == solved[-1], literals.costs, negatives, None, rng) or chosen
    for literal in sorted(chosen, key=lambda it: -literals.costs[it]):  # a fractional solution has some to spare
        if not (literals.where(fewer := [it for it in chosen if it != literal]) & negatives).any():
            chosen = fewer
    return chosen


def _cover(
    literals: Literals,
    allowed: np.ndarray,
    prices: np.ndarray,
    negatives: np.ndarray,
    fine: float | None,
    rng: np.random.Generator,
) -> list[int] | None:
    """Minimise prices·w with (1 - x)·w >= 1 on every negative, or pay the `fine` for each that falls short.

    Few rows and columns matter, so each round adds some negatives that still fire, and the conditions that best stop
    them. None if there is no fine and no solution.
    """
    chosen, rows, fines, columns = list[int](), np.empty(0, int), np.empty(0), np.empty(0, int)
    for _ in range(ROUNDS if fine else EXACT_ROUNDS):
        if not (firing := literals.where(chosen) & negatives).any():
            return chosen
        passed, every = literals.count(firing), rows_of(firing)
        added = rng.choice(every, min(NEW_ROWS, len(every)), replace=False)
        stops = ~literals.on(added) & allowed
        if not fine and not stops.any(1).all():
            return None
        useful = np.argsort(-(passed[-1] - passed[:-1]) * allowed / prices)[:NEW_COLUMNS]
        wanted = np.r_[useful, np.where(stops, prices, np.inf).argmin(1)]
        rows, columns = np.r_[rows, added], np.union1d(columns, wanted[allowed[wanted]])
        fines = np.r_[fines, np.full(len(added), (fine or 0) * len(every) / len(added))]
        matrix = np.hstack([~literals.on(rows, columns), np.eye(len(rows)) * bool(fine)])
        solved = milp(np.r_[prices[columns], fines], constraints=LinearConstraint(matrix, lb=1), bounds=Bounds(0, 1))
        chosen = columns[solved.x[: len(columns)] > USED].tolist()
    return chosen if fine else None
