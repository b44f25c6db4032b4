"""Learn schemas greedily: pick a change that none explains, find conditions for it, set aside what they cover."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from partwise.core.schemas import BECOMES, FLIPS, KEEPS, MOVE, REWARD, VANISH, Effect, Schema
from partwise.dynamics.schemas.chances import calibrate
from partwise.dynamics.schemas.evidence import Evidence
from partwise.dynamics.schemas.literals import Literals, as_bits, rows_of
from partwise.dynamics.schemas.programs import exact_programs, tolerant_program
from partwise.dynamics.schemas.refining import Labels, refine

MOST_COPIES, MOST_ROWS = 30, 30_000
"""Of one window, and of one shape."""

MOST_EFFECTS, EFFECTS_TRIED, MOST_FAILURES, MOST_REWARDS = 150, 3, 25, 8


@dataclass(frozen=True)
class Learner:
    most: int
    """Schemas in all."""
    exact: bool = False
    """As published: a schema may never be wrong, once each window is given its commonest outcome."""

    def learn(self, evidence: Evidence, earlier: Sequence[Schema], rng: np.random.Generator) -> list[Schema]:
        """Of `earlier` schemas, those that the evidence still bears out are kept, mended if need be."""
        shapes, counts = np.unique(evidence.cases["shape"][evidence.changed], return_counts=True)
        schemas, culprits = list[Schema](), _culprits(evidence)
        for shape, left in zip(shapes[np.argsort(counts)].tolist(), range(len(shapes), 0, -1), strict=True):
            own = np.flatnonzero(evidence.cases["shape"] == shape)
            rows = own[_thinned(evidence[own], rng)]
            search = _Search(evidence[rows], shape, self.exact, rng)
            kept, room = [it for it in earlier if it.shape == shape], (self.most - len(schemas)) // left
            found = search.cover(_rewards(search.evidence, culprits[rows]), culprits[rows], kept, room // 2)
            found += search.cover(_changes(search.evidence), search.evidence.changed, kept, room - len(found))
            schemas += calibrate(found, evidence[own], self.exact)
        return schemas


class _Search:
    """The rows of one shape."""

    def __init__(self, evidence: Evidence, shape: int, exact: bool, rng: np.random.Generator) -> None:
        self.evidence, self.shape, self.exact, self.rng = evidence, shape, exact, rng
        self.literals, self.windows = Literals(evidence.values, evidence.features), _windows(evidence)

    def cover(self, effects: list[Effect], wanted: np.ndarray, earlier: list[Schema], room: int) -> list[Schema]:
        """Schemas with these effects for the `wanted` rows [N]."""
        self.labels = {effect: self._label(effect) for effect in effects}
        self.wanted, found = as_bits(wanted), list[tuple[Effect, list[int]]]()
        numbers = self.literals.numbers
        for it in (it for it in earlier if it.effect in self.labels):
            found.append((it.effect, [numbers[condition] for condition in it.conditions if condition in numbers]))
        found = self._extended(self._mended(found)[:room], room)
        conditions = self.literals.conditions
        return [Schema(self.shape, tuple(conditions[it] for it in chosen), effect) for effect, chosen in self._mended(found)]

    def _label(self, effect: Effect) -> Labels:
        hits, near = self.evidence.judge(effect)
        if self.exact:
            hits = (2 * np.bincount(self.windows, hits) > np.bincount(self.windows))[self.windows]
            near = np.zeros_like(hits)
        return Labels(as_bits(hits), as_bits(near), as_bits(~hits & ~near))

    def _covered(self, effect: Effect, chosen: list[int]) -> np.ndarray:
        """Where a schema is usually exact, its misses in the right direction are chance, and need no other."""
        firing, labels = self.literals.where(chosen), self.labels[effect]
        hits, near = firing & labels.hits, firing & labels.near
        if effect.kind == REWARD:  # one cause is enough for a step's reward
            steps = self.evidence.cases["step"]
            return as_bits(np.isin(steps, steps[rows_of(hits)]))
        return hits | near if len(rows_of(hits)) > len(rows_of(near)) else hits

    def _open(self, covered: list[np.ndarray]) -> np.ndarray:
        return self.wanted & ~np.bitwise_or.reduce([np.zeros_like(self.wanted), *covered])

    def _mended(self, found: list[tuple[Effect, list[int]]]) -> list[tuple[Effect, list[int]]]:
        """Each schema refined for what no other covers, the broadest first; without those that no longer pay."""
        if self.exact:
            return [it for it in found if not (self.literals.where(it[1]) & self.labels[it[0]].wrong).any()]
        kept, covered = dict(enumerate(found)), dict(enumerate(self._covered(*it) for it in found))
        for number in sorted(kept, key=lambda it: -len(rows_of(covered[it]))):
            (effect, chosen), _ = kept.pop(number), covered.pop(number)
            labels = self.labels[effect]
            chosen, saving = refine(self.literals, chosen, labels._replace(hits=labels.hits & self._open([*covered.values()])))
            if saving > 0:
                kept[number], covered[number] = (effect, chosen), self._covered(effect, chosen)
        return list(kept.values())

    def _extended(self, found: list[tuple[Effect, list[int]]], room: int) -> list[tuple[Effect, list[int]]]:
        unexplained, untried, failures = self._open([self._covered(*it) for it in found]), self.wanted.copy(), 0
        while len(found) < room and failures < MOST_FAILURES:
            seeds = {effect: rows_of(it.hits & unexplained & untried) for effect, it in self.labels.items()}
            effects = sorted((it for it in seeds if len(seeds[it])), key=lambda it: -len(seeds[it]))
            if not effects:
                break
            seed = int(self.rng.choice(seeds[effects[0]]))
            tried = [it for it in effects if seed in seeds[it]][: 1 if self.exact else EFFECTS_TRIED]
            saving, effect, chosen = max(self._attempt(it, seed, unexplained) for it in tried)
            untried &= ~as_bits(self.windows == self.windows[seed])
            if saving > 0:
                found, unexplained = [*found, (effect, chosen)], unexplained & ~self._covered(effect, chosen)
            failures += saving <= 0
        return found

    def _attempt(self, effect: Effect, seed: int, unexplained: np.ndarray) -> tuple[float, Effect, list[int]]:
        labels = self.labels[effect]._replace(hits=self.labels[effect].hits & unexplained)
        if self.exact:
            solved = exact_programs(self.literals, seed, labels.hits, labels.wrong, self.rng)
            return float(solved is not None), effect, solved or []
        chosen = tolerant_program(self.literals, seed, labels.hits, labels.near | labels.wrong, self.rng)
        chosen, saving = refine(self.literals, chosen, labels)
        return saving, effect, chosen


def _changes(evidence: Evidence) -> list[Effect]:
    """Every way to describe what happened, the commonest first; of those that fit alike, plain numbers first."""
    cases, counts = evidence.cases[evidence.changed], dict[Effect, int]()
    moves, times = np.unique(cases[["vx", "vy", "dx", "dy", "vanished"]], return_counts=True)
    for (vx, vy, dx, dy, vanished), count in zip(moves.tolist(), times.tolist(), strict=True):
        across, down = ([(BECOMES, d), *((k, 0) for k in (KEEPS, FLIPS) if k * v == d)] for v, d in ((vx, dx), (vy, dy)))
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


def _windows(evidence: Evidence) -> np.ndarray:
    """[N]: a number that rows with the same values share."""
    rows = np.ascontiguousarray(evidence.values)
    return np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], return_inverse=True)[1]


def _thinned(evidence: Evidence, rng: np.random.Generator) -> np.ndarray:
    """The rows to learn from, with like outcomes side by side so that their bits share words."""
    windows, cases = _windows(evidence), evidence.cases
    rows = np.lexsort((rng.random(len(evidence)), windows))
    rows = rows[np.arange(len(rows)) - np.searchsorted(windows[rows], windows[rows]) < MOST_COPIES]
    rows = rng.permutation(rows)[:MOST_ROWS]
    return rows[np.lexsort([cases[name][rows] for name in ("dx", "dy", "vx", "vy", "vanished")])]
