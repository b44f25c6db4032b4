"""Cover rows with schemas greedily: pick one that none explains, find conditions for it, set aside what they cover."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from partwise.core.schemas import REWARD, Effect, Schema
from partwise.dynamics.schemas.evidence import Evidence
from partwise.dynamics.schemas.literals import Literals, as_bits, rows_of
from partwise.dynamics.schemas.programs import exact_programs, tolerant_program
from partwise.dynamics.schemas.refining import SURPRISE, Coverage, Labels, refine, savings_of

EFFECTS_TRIED, FAILURES, FAILURES_IN_A_RETRY = 3, 10, 3
RETRIES, FORGOTTEN = 4, 0.3
"""A greedy choice can block a better one, so some schemas are forgotten and learned again, while attempts last."""

VAGUE = 0.01
"""A schema is vague if it is wrong on this share of the rows on which it fires."""


class Draft(NamedTuple):
    effect: Effect
    chosen: list[int]
    covers: Coverage


class Covering:
    """For the rows of one shape."""

    def __init__(self, evidence: Evidence, exact: bool, attempts: int, rng: np.random.Generator) -> None:
        self.evidence, self.exact, self.attempts_left, self.rng = evidence, exact, attempts, rng
        self.literals, self.windows = Literals(evidence.values, evidence.features), evidence.windows

    def cover(self, effects: list[Effect], wanted: np.ndarray, earlier: Sequence[Schema], room: int) -> list[Schema]:
        """At most `room` schemas with these effects for the `wanted` rows [N], starting from `earlier` ones."""
        labels, numbers = {effect: self._label(effect) for effect in effects}, self.literals.numbers
        distinct = {it.hits.tobytes(): effect for effect, it in reversed(labels.items())}
        self.labels, self.wanted = {it: labels[it] for it in effects if it in distinct.values()}, as_bits(wanted)
        known = [it for it in earlier if it.effect in self.labels][:room]
        drafts = [self._draft(it.effect, [numbers[one] for one in it.conditions if one in numbers]) for it in known]
        drafts = self._mended(self._extended(self._mended(drafts), room, FAILURES))
        if not self.exact and self.attempts_left > 0 and not all(map(self._is_sure, drafts)):
            drafts = max(drafts, self._sharpened(drafts, room), key=self._saving)
        for _ in range(0 if self.exact else RETRIES):
            if self.attempts_left > 0 and any(map(self._is_mostly_right, drafts)):
                other = self._mended(self._extended(self._without_some(drafts), room, FAILURES_IN_A_RETRY))
                drafts = max(drafts, other, key=self._saving)
        shape, conditions = int(self.evidence.cases["shape"][0]), self.literals.conditions
        return [Schema(shape, tuple(conditions[one] for one in it.chosen), it.effect) for it in drafts]

    def _label(self, effect: Effect) -> Labels:
        hits, near = self.evidence.judge(effect)
        if self.exact:
            hits = (2 * np.bincount(self.windows, hits) > np.bincount(self.windows))[self.windows]
            near = np.zeros_like(hits)
        return Labels(as_bits(hits), as_bits(near), as_bits(~hits & ~near))

    def _draft(self, effect: Effect, chosen: list[int]) -> Draft:
        """Where a schema is usually exact, its misses in the right direction may be mere chance."""
        firing, labels = self.literals.where(chosen), self.labels[effect]
        hits, near = firing & labels.hits, firing & labels.near
        if effect.kind == REWARD:  # one cause is enough for a step's reward
            steps = self.evidence.cases["step"]
            hits = as_bits(np.isin(steps, steps[rows_of(hits)]))
        return Draft(effect, chosen, Coverage(hits, hits | near if len(rows_of(hits)) > len(rows_of(near)) else hits))

    def _is_mostly_right(self, draft: Draft) -> bool:
        firing = self.literals.where(draft.chosen)
        return 2 * len(rows_of(firing & self.labels[draft.effect].hits)) > len(rows_of(firing))

    def _is_sure(self, draft: Draft) -> bool:
        firing = self.literals.where(draft.chosen)
        return len(rows_of(firing & self.labels[draft.effect].wrong)) < VAGUE * len(rows_of(firing))

    def _coverage(self, drafts: Iterable[Draft]) -> Coverage:
        return Coverage(*np.bitwise_or.reduce([(~self.wanted,) * 2, *(it.covers for it in drafts)]))

    def _saving(self, drafts: list[Draft]) -> float:
        drafts = _broadest_first(drafts)
        return sum(
            savings_of(self.literals, it.chosen, self.labels[it.effect], self._coverage(drafts[:number]))[-1]
            for number, it in enumerate(drafts)
        )

    def _sharpened(self, drafts: list[Draft], room: int) -> list[Draft]:
        """One vague schema can pass several causes off as chance. So look for sure ones first, in its place."""
        usual = self.labels
        self.labels = {effect: it._replace(fine=SURPRISE / VAGUE) for effect, it in usual.items()}
        sure = self._extended(list(filter(self._is_sure, drafts)), room, FAILURES_IN_A_RETRY)
        self.labels = usual
        return self._mended(self._extended(self._mended(sure), room, FAILURES_IN_A_RETRY))

    def _without_some(self, drafts: list[Draft]) -> list[Draft]:
        return [it for it in drafts if self.rng.random() > FORGOTTEN]

    def _mended(self, drafts: list[Draft]) -> list[Draft]:
        """Each refined for what no other covers, without those that no longer pay."""
        if self.exact:
            return [it for it in drafts if not (self.literals.where(it.chosen) & self.labels[it.effect].wrong).any()]
        waiting, kept = _broadest_first(drafts), list[Draft]()
        while waiting:
            effect, chosen, _ = waiting.pop()
            chosen, saving = refine(self.literals, chosen, self.labels[effect], self._coverage(kept + waiting))
            kept += [self._draft(effect, chosen)] if saving > 0 else []
        return kept

    def _extended(self, drafts: list[Draft], room: int, patience: int) -> list[Draft]:
        """First for the rows that are not foreseen at all, then for those that are only roughly."""
        untried = self.wanted.copy()
        for finely in (False, True):
            failures = 0
            while len(drafts) < room and failures < patience and self.attempts_left > 0:
                covered = self._coverage(drafts)
                unexplained = ~(covered.exact if finely else covered.rough)
                seeds = {effect: rows_of(it.hits & unexplained & untried) for effect, it in self.labels.items()}
                if not (effects := sorted((it for it in seeds if len(seeds[it])), key=lambda it: -len(seeds[it]))):
                    break
                seed = int(
                    self.rng.choice(seeds[effects[0]] if not failures else rows_of(unexplained & untried & self._hits))
                )
                tried = [it for it in effects if seed in seeds[it]][: 1 if self.exact else EFFECTS_TRIED]
                saving, effect, chosen = max(self._attempt(it, seed, unexplained, covered) for it in tried)
                untried &= ~as_bits(self.windows == self.windows[seed])
                drafts, failures = (
                    ([*drafts, self._draft(effect, chosen)], failures) if saving > 0 else (drafts, failures + 1)
                )
        return drafts

    @property
    def _hits(self) -> np.ndarray:
        return np.bitwise_or.reduce([it.hits for it in self.labels.values()])

    def _attempt(
        self, effect: Effect, seed: int, unexplained: np.ndarray, covered: Coverage
    ) -> tuple[float, Effect, list[int]]:
        (hits, near, wrong, fine), self.attempts_left = self.labels[effect], self.attempts_left - 1
        if self.exact:
            solved = exact_programs(self.literals, seed, hits & unexplained, wrong, self.rng)
            return float(solved is not None), effect, solved or []
        chosen = exact_programs(self.literals, seed, hits & unexplained, wrong, self.rng) if fine else None
        chosen = chosen or tolerant_program(self.literals, seed, hits & unexplained, near | wrong, self.rng)
        chosen, saving = refine(self.literals, chosen, self.labels[effect], covered)
        return saving, effect, chosen


def _broadest_first(drafts: list[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda it: -len(rows_of(it.covers.exact)))
