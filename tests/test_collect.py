import ctypes.util
import os
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from helpers import SHAPES

import partwise


class Counter(gymnasium.Env):
    """Shows its step number in one buffer for each episode, and ends after three steps."""

    observation_space = gymnasium.spaces.Box(0, 255, (8, 12, 3), np.uint8)

    def __init__(self):
        self.action_space = gymnasium.spaces.Box(np.float32([0.2, -3]), np.float32([0.25, -1]))
        self.frame = np.zeros((8, 12, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.frame = np.zeros_like(self.frame)
        return self.frame, {}

    def step(self, action):
        self.frame += 1
        return self.frame, 0.0, bool(self.frame.max() == 3), False, {}


def test_a_seed_decides_the_recording():
    first, again, other = (partwise.collect(SHAPES, 3, 4, seed).fingerprint for seed in (5, 5, 6))
    assert first == again != other


def test_a_time_limit_is_truncation_and_an_ending_is_not():
    (cut,), (ended,) = partwise.collect(Counter, 1, steps=2), partwise.collect(Counter, 1, steps=9)
    assert (len(cut), cut.terminated, cut.truncated) == (2, False, True)
    assert (len(ended), ended.terminated, ended.truncated) == (3, True, False)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_worlds_that_reset_themselves_keep_their_last_frames(mode):
    episodes = partwise.collect(lambda: SyncVectorEnv([Counter] * 2, autoreset_mode=mode), 5, steps=9)
    assert [it.frames[:, 0, 0, 0].tolist() for it in episodes] == [[0, 1, 2, 3]] * 5


def test_collected_actions_lie_inside_narrow_bounds():
    episodes = partwise.collect(Counter, 10, steps=3)
    assert all(episodes.action_space.contains(action) for it in episodes for action in it.actions)


def test_a_recording_larger_than_memory_is_refused_at_once():
    with pytest.raises(partwise.PartwiseError, match="GB of memory"):
        partwise.collect(SHAPES, 10**9)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_mujoco_renders_without_a_display_or_says_what_to_install(tmp_path):
    headless = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "MUJOCO_GL"}
    command = "-m partwise collect Reacher-v5 --out play --episodes 1 --steps 2 --env-kwargs width=32 height=24"
    done = subprocess.run(
        [sys.executable, *command.split()], cwd=tmp_path, env=headless, capture_output=True, text=True
    )
    if ctypes.util.find_library("EGL_mesa") or done.returncode == 0:
        assert done.returncode == 0, done.stderr
        frames = partwise.load_episodes(tmp_path / "play")[0].frames
        assert frames.shape == (3, 24, 32, 3) and frames.std() > 0
    else:
        assert done.returncode == 2 and "libegl1" in done.stderr
