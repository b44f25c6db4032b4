"""Ground schemas on a board: which of them fire for each thing, and what may therefore come next."""

from typing import NamedTuple

import numpy as np

from partwise.core.boards import AWAKE, HEIGHT, MOMENTUM, PRESENT, WIDTH, Board, attribute_of, look, wake
from partwise.core.compiled import implements, tight
from partwise.core.games import ABSENT, MOST_OUTCOMES, Outcomes, advance, steer, touching
from partwise.core.scenes import SHAPE, VX, VY, X, Y
from partwise.core.schemas import ACTION, REWARD, VANISH, Schema

GONE, BITS = -30000, 15
"""A rest holds x, y, vx, vy for each mover but the steered one, with x GONE once it is; then a bit for each other."""

MOST_FATES, TRUST_IF_UNFAMILIAR = 8, 0.6
CONDITIONS, FAMILIAR, FAMILIAR_END, CHANCES, CHANCES_END, KIND, ACROSS, DX, DOWN, DY = range(10)
DOUBT, WORTH = range(2)


class Book(NamedTuple):
    """Schemas as arrays."""

    chapters: np.ndarray
    """[shapes,2,2]: the range of a shape's schemas that change it, and that of those that give reward."""
    schemas: np.ndarray
    """[S,10], with ranges of the conditions and chances."""
    odds: np.ndarray
    """[S,2]: the DOUBT and the expected reward."""
    conditions: np.ndarray
    chances: np.ndarray
    shares: np.ndarray

    @staticmethod
    def of(schemas: list[Schema], shapes: int, actions: list[int]) -> Book:
        """Actions are numbered by their place in `actions`. Rewards are in units of the least gain, or else of the
        greatest loss, so that a planner's tastes suit any game.
        """
        rewards = [it.effect.reward for it in schemas if it.effect.kind == REWARD]
        unit = min((it for it in rewards if it > 0), default=-min(rewards, default=-1))
        ordered = sorted(schemas, key=lambda it: (it.shape, it.effect.kind == REWARD))
        keys = [2 * it.shape + (it.effect.kind == REWARD) for it in ordered]
        chapters = np.stack([np.searchsorted(keys, range(2 * shapes), side) for side in ("left", "right")], -1)
        rows, conditions, chances = [], list[tuple[int, ...]](), list[tuple[float, ...]]()
        for it in ordered:
            ranges = len(conditions) + np.cumsum([0, len(it.conditions), len(it.familiar)])
            rows.append([*ranges, len(chances), len(chances) + len(it.chances), *it.effect[:5]])
            for feature, low, high, negated in (*it.conditions, *it.familiar):
                bounds = map(actions.index, (low, high)) if feature.attribute == ACTION else (low, high)
                conditions.append((*feature, *bounds, negated))
            chances += it.chances
        odds = [(it.doubt, it.effect.reward / unit * it.right / it.fired) for it in ordered]
        table = np.reshape(chances, (-1, 6))
        return Book(
            chapters.reshape(shapes, 2, 2).astype(np.int32),
            np.array(rows, np.int32).reshape(-1, 10),
            np.array(odds, float).reshape(-1, 2),
            np.array(conditions, np.int32).reshape(-1, 7),
            table[:, :5].astype(np.int32),
            table[:, 5].copy(),
        )


class SchemaGame(NamedTuple):
    board: Board
    book: Book
    reach: int
    steered: int
    """1 if the board's first thing is steered, and 0 if nothing is."""
    poses: np.ndarray
    """[P,4]: its x, y, vx, vy."""
    pose_at: np.ndarray
    """[H,W,V,V]: the pose with that y, x, vx and vy, or -1."""
    span: tuple[int, int, int, int]
    """The least x and y of the poses, and the greatest."""
    bonuses: np.ndarray
    """[K]: what the planner adds to a reward for each thing."""
    fates: np.ndarray
    """[MOST_FATES,4], scratch: dx, dy, whether it vanishes, and the chance."""
    placed: np.ndarray
    """Scratch: the words of bits that the board was last set to, as they seldom change; or -1."""


@tight
def place(game: SchemaGame, rest: np.ndarray, pose: int) -> None:
    """Set the board to a moment."""
    things, movers = game.board.things, game.board.movers
    if game.steered:
        things[0, PRESENT] = pose != ABSENT
        for column in range(4):
            things[0, column] = game.poses[max(pose, 0), column]
    for index in range(game.steered, movers):
        for column in range(4):
            things[index, column] = rest[4 * (index - game.steered) + column]
        things[index, PRESENT] = things[index, X] != GONE
    for word in range(4 * (movers - game.steered), len(rest)):
        first = movers + BITS * (word - 4 * (movers - game.steered))
        if game.placed[word] != rest[word]:
            game.placed[word] = rest[word]
            for bit in range(min(BITS, len(things) - first)):
                things[first + bit, PRESENT] = rest[word] >> bit & 1


@tight
def _hold(board: Board, conditions: np.ndarray, first: int, end: int, index: int, action: int) -> bool:
    for at in range(first, end):
        seen = look(board, index, conditions[at, 0], np.int64(conditions[at, 1]), np.int64(conditions[at, 2]))
        value = attribute_of(board.things, index, seen, conditions[at, 3], action)
        if (conditions[at, 4] <= value <= conditions[at, 5]) == (conditions[at, 6] != 0):
            return False
    return True


@tight
def _first_to_fire(board: Board, book: Book, index: int, action: int, chapter: int) -> int:
    """The number of the schema that decides, or -1."""
    schemas, shape = book.schemas, board.things[index, SHAPE]
    for number in range(book.chapters[shape, chapter, 0], book.chapters[shape, chapter, 1]):
        if _hold(board, book.conditions, schemas[number, CONDITIONS], schemas[number, FAMILIAR], index, action):
            return number
    return -1


@tight
def list_fates(game: SchemaGame, index: int, action: int) -> int:
    """Fill `game.fates` for one thing, the likeliest first. A moving thing that no schema explains has none."""
    book, fates, vx, vy = game.book, game.fates, game.board.things[index, VX], game.board.things[index, VY]
    number, count = _first_to_fire(game.board, book, index, action, 0), 0
    if number < 0:
        fates[0, 0], fates[0, 1], fates[0, 2], fates[0, 3] = 0, 0, 0, 1
        return 0 if vx or vy else 1
    schema, sure = book.schemas[number], 1 - book.odds[number, DOUBT]
    if not _hold(game.board, book.conditions, schema[FAMILIAR], schema[FAMILIAR_END], index, action):
        sure *= TRUST_IF_UNFAMILIAR
    dx, dy = schema[ACROSS] * vx + schema[DX], schema[DOWN] * vy + schema[DY]
    fates[0, 0], fates[0, 1], fates[0, 2], fates[0, 3] = dx, dy, schema[KIND] == VANISH, sure
    for at in range(schema[CHANCES], schema[CHANCES_END]):
        chance = book.chances[at]
        if chance[0] == abs(dx) and chance[1] == abs(dy) and count < MOST_FATES:
            fates[count, 0], fates[count, 1] = chance[2] * (-1 if dx < 0 else 1), chance[3] * (-1 if dy < 0 else 1)
            fates[count, 2], fates[count, 3], count = chance[4], sure * book.shares[at], count + 1
    return max(count, 1)


@tight
def reward_for(game: SchemaGame, index: int, action: int) -> float:
    number = _first_to_fire(game.board, game.book, index, action, 1)
    worth = game.book.odds[number, WORTH] if number >= 0 else 0.0
    return worth * (1 + game.bonuses[index]) if worth > 0 else worth


@tight
def _befall(game: SchemaGame, index: int, fate: int, rest: np.ndarray) -> None:
    things, movers, dx, dy = game.board.things, game.board.movers, game.fates[fate, 0], game.fates[fate, 1]
    at, vanishes = 4 * (min(index, movers) - game.steered), game.fates[fate, 2] != 0
    if index >= movers:
        rest[at + (index - movers) // BITS] &= ~(vanishes << (index - movers) % BITS)
    elif vanishes:
        rest[at + X], rest[at + Y], rest[at + VX], rest[at + VY] = GONE, 0, 0, 0
    else:
        rest[at + X], rest[at + Y] = things[index, X] + dx, things[index, Y] + dy
        rest[at + VX], rest[at + VY] = dx * things[index, MOMENTUM], dy * things[index, MOMENTUM]


@implements(advance, SchemaGame)
@tight
def next_rests(game: SchemaGame, rest: np.ndarray, pose: int, action: int, outcomes: Outcomes) -> int:
    things, rests, chances, count, reward = game.board.things, outcomes.rests, outcomes.chances, 1, 0.0
    place(game, rest, pose)
    awake = wake(game.board, game.reach)
    chances[0] = 1
    for word in range(len(rest)):
        rests[0, word] = rest[word]
    for index in range(game.steered, awake):
        if things[index, AWAKE]:
            reward += reward_for(game, index, action)
            fates = min(list_fates(game, index, action), MOST_OUTCOMES // max(count, 1))
            for outcome in range(fates * count - 1, -1, -1):  # backwards, as the first are copied from
                fate, source = divmod(outcome, count)
                for word in range(len(rest)):
                    rests[outcome, word] = rests[source, word]
                chances[outcome] = chances[source] * game.fates[fate, 3]
                _befall(game, index, fate, rests[outcome])
            count *= fates
    outcomes.rewards[:count] = reward
    return count


@tight
def moved_to(game: SchemaGame, fate: int) -> tuple[int, int, int, int]:
    """The steered thing's x, y, vx, vy after a fate."""
    thing, dx, dy = game.board.things[0], int(game.fates[fate, 0]), int(game.fates[fate, 1])
    return thing[X] + dx, thing[Y] + dy, dx * thing[MOMENTUM], dy * thing[MOMENTUM]


@tight
def can_be_pose(pose_at: np.ndarray, x: int, y: int, vx: int, vy: int) -> bool:
    return 0 <= y < pose_at.shape[0] and 0 <= x < pose_at.shape[1] and max(abs(vx), abs(vy)) <= pose_at.shape[2] // 2


@implements(steer, SchemaGame)
@tight
def next_poses(game: SchemaGame, rest: np.ndarray, pose: int, action: int, outcomes: Outcomes) -> int:
    if not game.steered:
        outcomes.poses[0], outcomes.chances[0], outcomes.rewards[0] = 0, 1, 0
        return 1
    place(game, rest, pose)
    reward, count = reward_for(game, 0, action), 0
    for fate in range(list_fates(game, 0, action)):
        x, y, vx, vy = moved_to(game, fate)
        later = game.pose_at[y, x, vx, vy] if can_be_pose(game.pose_at, x, y, vx, vy) else -1
        outcomes.poses[count] = len(game.poses) - 1 if game.fates[fate, 2] else later
        outcomes.chances[count], outcomes.rewards[count] = game.fates[fate, 3], reward
        count += outcomes.poses[count] >= 0
    return count


@implements(touching, SchemaGame)
@tight
def _touching(game: SchemaGame, rest: np.ndarray, near: np.ndarray) -> None:
    things, reach, (left, top, right, bottom) = game.board.things, game.reach, game.span
    place(game, rest, ABSENT)
    for index in range(1, len(things) * game.steered):
        x, y = things[index, X], things[index, Y]
        first, last = max(y - things[0, HEIGHT] - reach + 1, top), min(y + things[index, HEIGHT] + reach - 1, bottom)
        if things[index, PRESENT] and first <= last:
            start, end = max(x - things[0, WIDTH] - reach + 1, left), min(x + things[index, WIDTH] + reach - 1, right)
            for down in range(first, last + 1):
                for across in range(start, end + 1):
                    for pose in game.pose_at[down, across].flat:
                        near[pose] = True  # -1 marks the pose of being gone, which is never expanded
