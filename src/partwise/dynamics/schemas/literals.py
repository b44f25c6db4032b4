"""Every condition that a schema could use, with the rows on which it holds as bits.

An attribute that is a number gives a condition for each threshold, so it need not be binary.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from partwise.core.compiled import compiled
from partwise.core.schemas import (
    ACTION,
    AT,
    COLOUR,
    MATTER,
    MISSING,
    NUMBERS,
    UNBOUNDED,
    Condition,
    Feature,
)

NATS, NATS_A_CELL_AWAY, NATS_AT_AN_OFFSET = 3.5, 0.3, 3.0
"""What a condition costs to state. There are many fixed offsets, so one of them more easily fits by luck."""

SURCHARGES = {MATTER: -0.5, COLOUR: 2.5, ACTION: 4.0}
"""Matter is preferred to shape, and shape to colour, which has more values that can fit by luck. The action depends on
the scene when a planner chooses it, and so can seem a cause."""


def as_bits(rows: np.ndarray) -> np.ndarray:
    """[N] bool -> [N/64] uint64."""
    return np.packbits(np.r_[rows, np.zeros(-len(rows) % 64, bool)], bitorder="little").view(np.uint64)


def rows_of(bits: np.ndarray) -> np.ndarray:
    """The numbers of the rows that are set."""
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little"))


class Literals:
    """Of conditions that hold on the same rows of values [N,F], only the cheapest is kept."""

    def __init__(self, values: np.ndarray, features: Sequence[Feature]) -> None:
        self.everywhere, columns = as_bits(np.ones(len(values), bool)), np.ascontiguousarray(values.T)
        options = [it for feature, column in zip(features, columns, strict=True) for it in _options(feature, column)]
        kept, self.numbers = dict[bytes, int](), dict[Condition, int]()
        self.conditions, rows = list[Condition](), list[np.ndarray]()
        for condition, bits in sorted(options, key=lambda it: cost_of(it[0])):
            if (number := kept.setdefault(bits.tobytes(), len(rows))) == len(rows):
                self.conditions.append(condition)
                rows.append(bits)
            self.numbers[condition] = number
        self.costs = np.array([cost_of(condition) for condition in self.conditions])
        self.bits = np.array(rows, np.uint64).reshape(len(rows), len(self.everywhere)).T.copy()

    def where(self, chosen: Sequence[int]) -> np.ndarray:
        """The bits of the rows on which all of these hold."""
        return np.bitwise_and.reduce(self.bits[:, list(chosen)], axis=1) & self.everywhere

    def on(self, rows: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[R,L] bool: which hold on each of these rows."""
        return (self.bits[rows // 64][:, chosen] >> (rows % 64).astype(np.uint64)[:, None]) & np.uint64(1) != 0

    def count(self, rows: np.ndarray) -> np.ndarray:
        """[L+1]: on how many of the rows, given as bits, each holds; and how many rows there are."""
        return _count(self.bits, rows)


def cost_of(condition: Condition) -> float:
    place, dx, dy, attribute = condition.feature
    away = NATS_AT_AN_OFFSET + NATS_A_CELL_AWAY * (abs(dx) + abs(dy)) if place == AT and (dx or dy) else 0
    return NATS + away + SURCHARGES.get(attribute, 0) + 0.1 * condition.negated


def _options(feature: Feature, column: np.ndarray) -> Iterator[tuple[Condition, np.ndarray]]:
    known = [value for value in np.unique(column).tolist() if value != MISSING]
    if feature.attribute in NUMBERS:
        ranges = [(value, UNBOUNDED, False) for value in known[1:]] + [(MISSING + 1, it, False) for it in known[:-1]]
        ranges += [(value, value, False) for value in known[1:-1]]
    else:
        ranges = [(value, value, negated) for value in known for negated in (False, True)]
    for low, high, negated in ranges:
        if 0 < (holds := ((low <= column) & (column <= high)) != negated).sum() < len(column):
            yield Condition(feature, low, high, negated), as_bits(holds)


@compiled
def _ones(word: np.uint64) -> int:
    """Written so that the compiler makes one instruction of it."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@compiled
def _count(bits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    counts = np.zeros(bits.shape[1] + 1, np.int64)
    for word in np.flatnonzero(rows):
        counts[-1] += _ones(rows[word])
        for literal in range(bits.shape[1]):
            counts[literal] += _ones(bits[word, literal] & rows[word])
    return counts
