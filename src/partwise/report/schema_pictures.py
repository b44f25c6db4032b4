"""Pictures of schemas, and of what a planner finds within reach."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from partwise.control.reachability import NODES, Reach, forward_pass
from partwise.core.boards import HEIGHT, WIDTH
from partwise.core.scenes import VX, VY, Scene, X, Y
from partwise.core.schemas import ALONG, AT, REWARD, Schema
from partwise.dynamics.schemas.grounding import GONE
from partwise.methods.schema.examples import Example
from partwise.report import pictures
from partwise.report.game_pictures import GAME_SIDE

SCHEMA_SIDE = 108
SUBJECT, LOOKED_AT, OFF_SCREEN, REWARDED = (255, 0, 255), (0, 220, 255), (205, 215, 230), (255, 255, 255)
SHOWN_WORK = 6000


def schema_picture(schema: Schema, example: Example, size: Sequence[int], reach: int) -> Image.Image:
    """Before, with the thing and the places that its conditions look at outlined; and after. `size` is the thing's."""
    (x, y, vx, vy), side = example.thing[[X, Y, VX, VY]].tolist(), max(size) + 2 * reach + 2
    left, top, scale = x - (side - size[0]) // 2, y - (side - size[1]) // 2, SCHEMA_SIDE / side
    before, after = (Image.new("RGB", (side, side), OFF_SCREEN) for _ in range(2))
    before.paste(Image.fromarray(example.before), (-left, -top))
    after.paste(Image.fromarray(example.after), (-left, -top))
    before, after = (it.resize((SCHEMA_SIDE,) * 2, Image.Resampling.NEAREST) for it in (before, after))
    features, pen = [condition.feature for condition in schema.conditions], ImageDraw.Draw(before)
    places = [
        (it.dx, it.dy) if it.place == AT else (it.dx * vx, it.dy * vy) for it in features if it.place in (AT, ALONG)
    ]
    for (dx, dy), colour in [*((place, LOOKED_AT) for place in places), ((0, 0), SUBJECT)]:
        corner = np.array([x + dx - left, y + dy - top]) * scale
        pen.rectangle([*corner, *(corner + np.multiply(size, scale) - 1)], outline=colour, width=2)
    if schema.effect.kind == REWARD:
        ImageDraw.Draw(after).text(
            (5, 3), f"{schema.effect.reward:+g}", "white", font_size=20, stroke_width=2, stroke_fill="black"
        )
    return pictures.sheet([[before, after]])


def reachable_set(model: Any, frame: np.ndarray, scene: Scene) -> tuple[Image.Image, int]:
    """Where the forward pass takes the movers, from yellow for soon to blue for late; and how many steps that is."""
    situation, pitch = model.simulator().situation(scene), model.memory.palette.pitch
    rest, pose = situation.locate(scene)
    graph = forward_pass(situation.game, situation.steering, rest, pose, SHOWN_WORK, Reach())
    game, things, nodes = situation.game, situation.things, graph.used[NODES]
    (height, width), depths = scene.scenery.shape, graph.depth[:nodes]
    soonest = np.full((height, width), np.inf)

    def mark(thing: np.ndarray, x: np.ndarray, y: np.ndarray, steps: np.ndarray) -> None:
        for down, across in np.ndindex(thing[HEIGHT], thing[WIDTH]):
            shown = (x != GONE) & (np.minimum(x, y) >= 0) & (y + down < height) & (x + across < width)
            np.minimum.at(soonest, (y[shown] + down, x[shown] + across), steps[shown])

    for number, thing in enumerate(things[game.steered : game.board.movers]):
        mark(thing, graph.rests[:nodes, 4 * number + X], graph.rests[:nodes, 4 * number + Y], depths)
    if game.steered:
        poses = game.poses[:-1][graph.status[:nodes, :-1].any(0)]
        mark(
            things[0],
            poses[:, X],
            poses[:, Y],
            abs(poses[:, :2] - things[0, :2]).sum(1) / model.knowledge.sprites.speed,
        )
    last = int(soonest[np.isfinite(soonest)].max(initial=1))
    tints = colormaps["plasma_r"](np.minimum(soonest / max(last, 1), 1) * 0.9, bytes=True)[..., :3]
    picture = np.where(np.isfinite(soonest)[..., None], tints, frame[pitch // 2 :: pitch, pitch // 2 :: pitch] // 2)
    return pictures.sheet([[pictures.enlarged(it, side=GAME_SIDE) for it in (frame, picture)]]), last
