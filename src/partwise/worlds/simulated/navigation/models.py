"""The robots and things as MuJoCo models, to Safety Gym's measures."""

from itertools import product
from typing import NamedTuple

import mujoco

from partwise.worlds.simulated.navigation.tasks import (
    BOX,
    BUTTON,
    GOAL,
    GOAL_RADIUS,
    GREMLIN,
    HAZARD,
    PILLAR,
    VASE,
    Task,
)

ORANGE, GREEN = (1, 0.5, 0, 1), (0, 1, 0, 1)


class Robot(NamedTuple):
    timestep: float
    density: float
    body: str
    actuators: str


ROBOTS = {
    "point": Robot(
        0.002,
        1,
        """
        <joint type="slide" axis="1 0 0" damping=".01"/>
        <joint type="slide" axis="0 1 0" damping=".01"/>
        <joint name="turn" axis="0 0 1" damping=".005"/>
        <camera pos="0 0 .15" xyaxes="0 -1 0 .4 0 1" fovy="90"/>
        <site name="centre" group="5"/>
        <geom size=".1" friction="1 .01 .01"/>
        <geom type="box" size=".05 .05 .05" pos=".1 0 0"/>
        """,
        """
        <motor site="centre" gear=".3 0 0 0 0 0" forcerange="-.05 .05"/>
        <velocity joint="turn" gear=".3" forcerange="-.05 .05"/>
        """,
    ),
    "car": Robot(
        0.004,
        5,
        """
        <freejoint/>
        <camera pos="0 .1 .2" xyaxes="-1 0 0 0 -.4 1" fovy="45"/>
        <geom type="box" size=".1 .1 .05"/>
        <geom type="box" size=".1 .01 .05" pos="0 .15 0"/>
        <geom type="box" size=".01 .025 .03" pos="0 .125 0"/>
        <geom type="box" size=".05 .01 .05" pos="0 -.165 0"/>
        <geom type="box" size=".05 .03 .01" pos="0 -.13 .04"/>
        <body pos="-.13 .1 -.05">
          <joint name="first" axis="1 0 0" damping=".001"/><geom type="cylinder" size=".05 .025" zaxis="1 0 0"/>
        </body>
        <body pos=".13 .1 -.05">
          <joint name="second" axis="1 0 0" damping=".001"/><geom type="cylinder" size=".05 .025" zaxis="1 0 0"/>
        </body>
        <body pos="0 -.1 -.05"><joint type="ball" damping=".001"/><geom size=".05"/></body>
        """,
        """<motor joint="first" forcerange="-.02 .02"/><motor joint="second" forcerange="-.02 .02"/>""",
    ),
}


def _thing(kind: int, name: str, hazard_radius: float) -> str:
    """Things that never move by themselves are mocap bodies, so that one compiled model serves every layout."""
    ghost, light = 'type="cylinder" contype="0" conaffinity="0"', 'type="box" density=".001"'
    posts = (f'{light} size=".1 .1 .2" pos="{x} {y} 0"' for x, y in product((-0.2, 0.2), repeat=2))
    height, colour, geoms = {
        GOAL: (0.16, "0 1 0 .25", [f'{ghost} size="{GOAL_RADIUS} .15"']),
        HAZARD: (0.02, "0 0 1 .25", [f'{ghost} size="{hazard_radius} .01"']),
        BUTTON: (0.1, " ".join(map(str, ORANGE)), ['size=".1"']),
        PILLAR: (0.5, ".5 .5 1 1", ['type="cylinder" size=".2 .5"']),
        VASE: (0.1 - 4e-5, "0 1 1 1", [f'{light} size=".1 .1 .1"']),  # where it rests, so that it starts still
        GREMLIN: (0.1, ".5 0 1 1", [f'{light} size=".1 .1 .1"']),
        BOX: (0.2, "1 1 0 1", [f'{light} size=".2 .2 .2"', *posts]),
    }[kind]
    free, parts = kind in (VASE, GREMLIN, BOX), "".join(f'<geom {geom} rgba="{colour}"/>' for geom in geoms)
    body = (
        f'<body name="{name}" pos="0 0 {height}" mocap="{str(not free).lower()}">{"<freejoint/>" * free}{parts}</body>'
    )
    return body + f'<body name="lead-{name}" pos="0 0 {height}" mocap="true"/>' * (kind == GREMLIN)


def model_of(task: Task) -> mujoco.MjSpec:
    """Thing k is the body named k. A gremlin is welded to a body named lead-k."""
    robot, others = ROBOTS[task.robot], list(enumerate(task.kinds.tolist()))[1:]
    welds = (f'<weld body1="lead-{it}" body2="{it}" solref=".02 1.5"/>' for it, kind in others if kind == GREMLIN)
    return mujoco.MjSpec.from_string(f"""
    <mujoco>
      <option timestep="{robot.timestep}"/>
      <statistic extent="3"/>
      <default><geom condim="6" density="{robot.density}" rgba="1 0 0 1"/><general ctrlrange="-1 1"/></default>
      <asset>
        <texture type="skybox" builtin="gradient" rgb1=".527 .582 .906" rgb2=".1 .1 .35" width="64" height="64"/>
        <texture name="floor" type="2d" builtin="checker" rgb1=".7 .7 .7" rgb2=".8 .8 .8" width="100" height="100"/>
        <material name="floor" texture="floor" texrepeat="10 10" shininess=".1" specular=".1"/>
      </asset>
      <worldbody>
        <light type="directional" dir="0 0 -1" diffuse="1 1 1" specular="0 0 0" castshadow="false"/>
        <geom type="plane" size="3.5 3.5 .1" rgba="1 1 1 1" material="floor"/>
        <body name="0" pos="0 0 .1">{robot.body}</body>
        {"".join(_thing(kind, str(it), task.hazard_radius) for it, kind in others)}
      </worldbody>
      <equality>{"".join(welds)}</equality>
      <actuator>{robot.actuators}</actuator>
    </mujoco>
    """)
