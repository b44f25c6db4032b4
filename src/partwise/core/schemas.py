"""Schemas: rules of cause and effect about one thing and its surroundings."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

OWN, AT, ALONG, INCOMING = range(4)
"""Where a condition looks: at the thing itself; at what it would cover if it were moved by an offset in cells, or by
an offset in multiples of its own velocity; or at whatever is about to run into it."""

MATTER, COLOUR, SHAPE, COLUMN, ROW, VX, VY, SPEED_X, SPEED_Y, SPEED, ACTION = range(11)
"""What it reads there. COLUMN and ROW say which part of the other thing is met."""

NUMBERS = (COLUMN, ROW, VX, VY, SPEED_X, SPEED_Y, SPEED)
"""These are compared with thresholds; the other attributes are only equal or not."""

NOTHING, SOMETHING, OUTSIDE = range(3)
"""The values of MATTER."""

MISSING, UNBOUNDED = -128, 127
"""An attribute of something that is not there, which is less than any other value; and more than any."""

KEEPS, FLIPS, BECOMES = 1, -1, 0
MOVE, VANISH, REWARD = range(3)


class Feature(NamedTuple):
    place: int
    dx: int
    dy: int
    attribute: int


class Condition(NamedTuple):
    """Holds if low <= the feature's value <= high, or, when negated, if that is false."""

    feature: Feature
    low: int
    high: int
    negated: bool = False


class Effect(NamedTuple):
    """A MOVE is by across × vx + dx and down × vy + dy: on each axis the velocity KEEPS, FLIPS or BECOMES a number."""

    kind: int
    across: int = BECOMES
    dx: int = 0
    down: int = BECOMES
    dy: int = 0
    reward: float = 0.0


class Chance(NamedTuple):
    """How often a move that should have been (pace_x, pace_y) was (dx, dy), both counted along its own direction."""

    pace_x: int
    pace_y: int
    dx: int
    dy: int
    vanishes: bool
    share: float


@dataclass(frozen=True)
class Schema:
    """When all of the conditions hold for a thing of this shape, the effect follows one step on."""

    shape: int
    conditions: tuple[Condition, ...]
    effect: Effect
    fired: int = 0
    right: int = 0
    """The cases in training that it decided, and those of them that went exactly as it says."""
    chances: tuple[Chance, ...] = ()
    doubt: float = 0.0
    """The chance of an outcome that is none of these."""
    familiar: tuple[Condition, ...] = ()
    """What else held, close by, whenever it decided. Where that fails it still fires, but is doubted."""


class Traits(NamedTuple):
    """How things of one shape and colour behave on the whole."""

    shape: int
    colour: int
    lively: bool
    """They move often, so they are watched even when nothing is near."""
    momentum: bool
    """They go on when the action changes, so their velocity is part of their state."""
    steered: bool
    solitary: bool
    """Two were never seen together, so they are taken not to affect each other."""


@dataclass(frozen=True)
class Rules:
    """Of the schemas that fire for a thing, the first decides. If none does, the thing stays as it is."""

    schemas: list[Schema] = field(default_factory=list)
    movers: list[Traits] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> Rules:
        stored = json.loads(text)
        return Rules(list(map(_schema, stored["schemas"])), [Traits(*traits) for traits in stored["movers"]])


def _schema(stored: dict[str, Any]) -> Schema:
    tests = {
        name: tuple(Condition(Feature(*feature), *rest) for feature, *rest in stored[name])
        for name in ("conditions", "familiar")
    }
    chances = tuple(Chance(*chance) for chance in stored["chances"])
    fields: dict[str, Any] = stored | tests | {"effect": Effect(*stored["effect"]), "chances": chances}
    return Schema(**fields)
