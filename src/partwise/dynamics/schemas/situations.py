"""A scene under learned rules, as a game that a planner can search."""

from dataclasses import dataclass

import numpy as np

from partwise.core.boards import MOMENTUM, PRESENT, STEERED, Layouts
from partwise.core.compiled import compiled
from partwise.core.games import Steering
from partwise.core.openings import opening_worths
from partwise.core.scenes import IDENTITY, SHAPE, VX, Scene, X, Y
from partwise.core.schemas import ACTION, Rules
from partwise.dynamics.schemas.grounding import (
    BITS,
    GONE,
    MOST_FATES,
    Book,
    SchemaGame,
    can_be_pose,
    list_fates,
    moved_to,
    reward_for,
)

MOST_POSES = 1500


@dataclass(frozen=True)
class SchemaSituation:
    game: SchemaGame
    steering: Steering
    scenery: np.ndarray
    things: np.ndarray
    """As they were on the board at first."""

    def locate(self, scene: Scene) -> tuple[np.ndarray, int] | None:
        """The rest and the pose of a later scene, unless it holds something new."""
        game, same = self.game, np.array_equal(scene.scenery, self.scenery)
        rest, pose = locate(self.things, game.board.movers, game.steered, game.pose_at, scene.things)
        return (rest, pose) if same and pose >= 0 else None


class Simulator:
    """Rules, for things of the shapes in `layouts` that move at up to `speed`. It numbers `actions` from 0."""

    def __init__(self, rules: Rules, layouts: Layouts, speed: int, actions: list[int]) -> None:
        self.layouts, self.speed, self.actions = layouts, speed, len(actions)
        self.book = Book.of(rules.schemas, len(layouts.masks), actions)
        features = [(it.shape, condition.feature) for it in rules.schemas for condition in it.conditions]
        self.reach = reach_at(speed)
        self.listening = list({shape for shape, feature in features if feature.attribute == ACTION})

    def game(self, scene: Scene) -> SchemaGame:
        """With no steered thing set apart."""
        board, nowhere = self.layouts.board(scene), np.full((1, 1, 1, 1), -1, np.int16)
        scratch = np.zeros((MOST_FATES, 4)), np.full(4 * len(board.things), -1, np.int16)
        poses, bonuses = np.zeros((2, 4), np.int32), np.zeros(len(board.things))
        return SchemaGame(board, self.book, self.reach, 0, poses, nowhere, (0, 0, 0, 0), bonuses, *scratch)

    def situation(self, scene: Scene, opening: float = 0.0) -> SchemaSituation:
        """A reward for a thing counts 1 + `opening` × its worth as an opening."""
        game = self.game(scene)
        board, things = game.board, game.board.things.copy()
        if opening:
            game.bonuses[:] = opening * opening_worths(board.grid, len(things), things[: board.movers, [X, Y]])
        steered = int(len(things) and things[0, STEERED])
        alone = not np.isin(things[steered:, SHAPE], self.listening).any()
        if not steered:
            stay, rewards = np.zeros((2, self.actions, 1), np.int32), np.zeros((2, self.actions), np.float32)
            steering = Steering(stay, np.ones(stay.shape, np.float32), rewards, alone, 0)
            return SchemaSituation(game, steering, scene.scenery, things)
        speeds = 2 * self.speed * things[0, MOMENTUM] + 1
        game = game._replace(steered=1, pose_at=np.full((*board.grid.shape, speeds, speeds), -1, np.int16))
        poses, leads_to, chances, rewards = _explore(game, self.actions)
        least, most = poses[:-1, :2].min(0), poses[:-1, :2].max(0)
        game = game._replace(poses=poses, span=(*least.tolist(), *most.tolist()))
        steering = Steering(leads_to, chances, rewards, alone, int((most - least).sum()) // self.speed)
        return SchemaSituation(game, steering, scene.scenery, things)


def reach_at(speed: int) -> int:
    """How many cells around a thing its schemas may read."""
    return speed + 1


@compiled
def _explore(game: SchemaGame, actions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Steer the thing everywhere, with only scenery around it. Fills `pose_at`; gives the poses and their moves."""
    things, pose_at, poses = game.board.things, game.pose_at, np.zeros((MOST_POSES + 1, 4), np.int32)
    leads_to = np.full((MOST_POSES + 1, actions, MOST_FATES), MOST_POSES, np.int32)
    chances, rewards = np.zeros(leads_to.shape, np.float32), np.zeros((MOST_POSES + 1, actions), np.float32)
    things[1:, PRESENT], pose_at[things[0, 1], things[0, 0], things[0, 2], things[0, 3]] = 0, 0
    pose, count, options = 0, 1, 1
    for column in range(4):
        poses[0, column] = things[0, column]
    while pose < count:
        for column in range(4):
            things[0, column] = poses[pose, column]
        for action in range(actions):
            rewards[pose, action] = reward_for(game, 0, action)
            for fate in range(list_fates(game, 0, action)):
                (x, y, vx, vy), options = moved_to(game, fate), max(options, fate + 1)
                if game.fates[fate, 2]:
                    chances[pose, action, fate] = game.fates[fate, 3]
                elif can_be_pose(pose_at, x, y, vx, vy):
                    if pose_at[y, x, vx, vy] < 0 and count < MOST_POSES:
                        pose_at[y, x, vx, vy], poses[count], count = count, (x, y, vx, vy), count + 1
                    if pose_at[y, x, vx, vy] >= 0:
                        leads_to[pose, action, fate] = pose_at[y, x, vx, vy]
                        chances[pose, action, fate] = game.fates[fate, 3]
        pose += 1
    leads_to = np.minimum(leads_to[: count + 1, :, :options], np.int32(count))
    return poses[: count + 1], leads_to, chances[: count + 1, :, :options].copy(), rewards[: count + 1]


@compiled
def locate(
    known: np.ndarray, movers: int, steered: int, pose_at: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, int]:
    """The rest and the pose, which is -1 if `seen` holds a thing, or a place for one, that was not foreseen."""
    words = 4 * (movers - steered)
    rest, pose = np.zeros(words + (len(known) - movers + BITS - 1) // BITS, np.int16), -steered
    rest[:words:4] = GONE
    for thing in seen:
        index = 0
        while index < len(known) and known[index, IDENTITY] != thing[IDENTITY]:
            index += 1
        if index == len(known):
            return rest, -1
        x, y, vx, vy = thing[0], thing[1], thing[VX] * known[index, MOMENTUM], thing[VX + 1] * known[index, MOMENTUM]
        if index < steered:
            pose = pose_at[y, x, vx, vy] if can_be_pose(pose_at, x, y, vx, vy) else -1
        elif index < movers:
            at = 4 * (index - steered)
            rest[at], rest[at + 1], rest[at + 2], rest[at + 3] = x, y, vx, vy
        elif x == known[index, 0] and y == known[index, 1]:
            rest[words + (index - movers) // BITS] |= 1 << (index - movers) % BITS
        else:
            return rest, -1
    return rest, pose
