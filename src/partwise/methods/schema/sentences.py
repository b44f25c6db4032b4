"""Schemas in plain words."""

from collections.abc import Sequence

import numpy as np

from partwise.core.boards import SCENERY
from partwise.core.schemas import (
    ACTION,
    ALONG,
    AT,
    BECOMES,
    COLOUR,
    COLUMN,
    FLIPS,
    INCOMING,
    KEEPS,
    MATTER,
    MISSING,
    NUMBERS,
    OWN,
    REWARD,
    ROW,
    SHAPE,
    SPEED,
    SPEED_X,
    SPEED_Y,
    UNBOUNDED,
    VANISH,
    VX,
    VY,
    Chance,
    Condition,
    Effect,
    Schema,
)
from partwise.perception.palette import Palette
from partwise.perception.sprites import Sprites

COLOUR_NAMES = {
    **{"black": (0, 0, 0), "dark grey": (70, 70, 70), "grey": (140, 140, 140), "white": (240, 240, 240)},
    **{"red": (210, 50, 50), "orange": (225, 130, 35), "yellow": (240, 205, 30), "olive": (160, 160, 40)},
    **{"green": (60, 170, 70), "teal": (50, 175, 185), "blue": (50, 85, 215), "purple": (145, 55, 190)},
    **{"pink": (230, 125, 170), "brown": (140, 90, 50)},
}
DIRECTIONS = {
    **{(1, 1): "ahead", (1, 0): "ahead along x", (0, 1): "ahead along y"},
    **{(-1, -1): "behind", (-1, 0): "behind along x", (0, -1): "behind along y"},
    **{(-1, 1): "where reversing x leads", (1, -1): "where reversing y leads"},
}
QUANTITIES = {
    **{VX: "velocity to the right", VY: "velocity downwards", SPEED: "speed"},
    **{SPEED_X: "speed along x", SPEED_Y: "speed along y", COLUMN: "column", ROW: "row"},
}
TURNS = {
    **{(KEEPS, KEEPS): "keeps going", (FLIPS, FLIPS): "turns back"},
    **{(FLIPS, KEEPS): "reverses x", (KEEPS, FLIPS): "reverses y"},
}
TOPICS = (
    "What causes reward",
    "What the actions do",
    "Where it matters which part of a thing is hit",
    "What makes things turn",
    "What else happens",
)


def topic_of(schema: Schema) -> str:
    read, effect = {condition.feature.attribute for condition in schema.conditions}, schema.effect
    tests = (
        effect.kind == REWARD,
        ACTION in read,
        bool(read & {COLUMN, ROW}),
        FLIPS in (effect.across, effect.down),
        True,
    )
    return TOPICS[tests.index(True)]


def on_colour(schemas: Sequence[Schema]) -> str:
    rewarding = [it for it in schemas if it.effect.kind == REWARD]
    reads = sum(any(condition.feature.attribute == COLOUR for condition in it.conditions) for it in rewarding)
    if not reads:
        return "Colour does not matter to reward." if rewarding else "No cause of reward was found."
    return f"Colour matters to {reads} of the {len(rewarding)} causes of reward."


class Wording:
    def __init__(self, sprites: Sprites, palette: Palette) -> None:
        self.sprites, self.palette = sprites, palette

    def sentence(self, schema: Schema) -> str:
        causes = list(map(self._condition, _merged(schema.conditions)))
        when = " if " + " and ".join(filter(None, [", ".join(causes[:-1]), causes[-1]])) if causes else ""
        others = ", ".join(dict.fromkeys(_otherwise(schema.chances)))
        record = f"right in {schema.right:,} of {schema.fired:,} cases" + (f"; by chance {others}" if others else "")
        return f"{self.thing(schema.shape).capitalize()} {_effect(schema.effect)}{when} ({record})."

    def thing(self, shape: int) -> str:
        if shape == SCENERY:
            return "scenery"
        sizes = [f"{len(it[0])}×{len(it)}" for it in self.sprites.shapes]
        form = f" of form {sizes[: shape + 1].count(sizes[shape])}" if sizes.count(sizes[shape]) > 1 else ""
        return f"{'an' if sizes[shape].startswith(('8', '11×', '18×')) else 'a'} {sizes[shape]} thing{form}"

    def colour(self, number: int) -> str:
        """With its code where two colours would share a name."""
        gaps = np.linalg.norm(self.palette.colours[:, None] - np.array(list(COLOUR_NAMES.values())), axis=-1)
        names = [list(COLOUR_NAMES)[nearest] for nearest in gaps.argmin(1)]
        return names[number] + f" (#{self.palette.colours[number].tobytes().hex()})" * (names.count(names[number]) > 1)

    def _condition(self, condition: Condition) -> str:
        (place, dx, dy, attribute), value, no = condition.feature, condition.low, " not" * condition.negated
        if attribute == ACTION:
            return f"the action is{no} {value}"
        if place == OWN:
            return f"it is{no} {self.colour(value)}" if attribute == COLOUR else f"its {_range(condition)}"
        where = {INCOMING: "about to hit it", ALONG: DIRECTIONS.get((dx, dy)), AT: _offset(dx, dy) or "on it"}[place]
        if attribute == MATTER:
            states = ("is free", "is not free"), ("holds something", "holds nothing"), ("is off screen", "is on screen")
            spot = "its own place" if where == "on it" else f"the place {where}"
            coming = "nothing" if (value == 0) != condition.negated else "something"
            return f"{coming} is {where}" if place == INCOMING else f"{spot} {states[value][condition.negated]}"
        if attribute in (COLOUR, SHAPE):
            return f"what is {where} is{no} {self.colour(value) if attribute == COLOUR else self.thing(value)}"
        return f"the {_range(condition, f' of what is {where}')}"


def _merged(conditions: Sequence[Condition]) -> list[Condition]:
    """In the order of reading, with two bounds on one number as a range."""
    merged = list[Condition]()
    for it in sorted(conditions, key=lambda it: (it.feature.attribute != ACTION, it.feature.place == AT, it)):
        if merged and merged[-1].feature == it.feature and it.feature.attribute in NUMBERS:
            it = it._replace(low=max(it.low, merged[-1].low), high=min(it.high, merged.pop().high))
        merged.append(it)
    return merged


def _range(condition: Condition, owner: str = "") -> str:
    _, low, high, _ = condition
    bound = f"at least {low}" if high == UNBOUNDED else f"at most {high}" if low == MISSING + 1 else low
    bound = f"{low} to {high}" if MISSING + 1 < low < high < UNBOUNDED else bound
    return f"{QUANTITIES[condition.feature.attribute]}{owner} is {bound}"


def _offset(dx: int, dy: int) -> str:
    ways = (dx, "left" if dx < 0 else "right"), (dy, "up" if dy < 0 else "down")
    return " and ".join(f"{abs(cells)} {way}" for cells, way in ways if cells)


def _effect(effect: Effect) -> str:
    if effect.kind in (REWARD, VANISH):
        return "vanishes" if effect.kind == VANISH else f"brings a reward of {effect.reward:+g}"
    if (effect.across, effect.down) in TURNS:
        return TURNS[effect.across, effect.down]
    if effect.across == effect.down == BECOMES:
        return "moves " + _offset(effect.dx, effect.dy) if effect.dx or effect.dy else "stops"
    axis, turn = ("y", effect.down) if effect.across == BECOMES else ("x", effect.across)
    move, verb = _offset(effect.dx, effect.dy), "reverses" if turn == FLIPS else "keeps going along"
    return f"moves {move} and {verb} {axis}" if move else f"{verb} {axis} alone"


def _otherwise(chances: Sequence[Chance]) -> list[str]:
    """The outcomes but the likeliest at each pace."""
    likeliest = {it[:2]: it for it in reversed(chances)}
    return [
        f"{it.pace_x},{it.pace_y} → {'gone' if it.vanishes else f'{it.dx},{it.dy}'} {it.share:.0%}"
        for it in sorted(chances, key=lambda it: it[:2])
        if it != likeliest[it[:2]]
    ]
