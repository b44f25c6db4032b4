"""Schema Networks on a user's own game, with its own rewards, actions and scale."""

import gymnasium
import numpy as np
import pytest

import partwise
from partwise import Episodes
from partwise.core.errors import DataError, RunError, SettingsError
from partwise.worlds.games import play_game

SIDE, STEPS, BALLS = 12, 100, 10


class Catch(gymnasium.Env):
    """Balls fall one after another, and a tray moves under them."""

    def __init__(self, reward=1.0, first_action=0):
        self.reward, self.action_space = reward, gymnasium.spaces.Discrete(3, start=first_action)
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tray, self.steps = 4, 0
        self.drop()
        return self.draw(), {}

    def drop(self):
        self.x, self.y = int(self.np_random.integers(1, SIDE - 1)), 0

    def draw(self):
        frame = np.zeros((SIDE, SIDE, 3), np.uint8)
        frame[:, [0, -1]], frame[-2, self.tray : self.tray + 3], frame[self.y, self.x] = 90, 250, (250, 120, 40)
        return frame

    def step(self, action):
        assert self.action_space.contains(action)
        caught, lost = self.y == SIDE - 3 and 0 <= self.x - self.tray < 3, self.y == SIDE - 1
        self.y, self.steps = self.y + 1, self.steps + 1
        if caught or lost:
            self.drop()
        self.tray = int(np.clip(self.tray + (0, -1, 1)[action - self.action_space.start], 1, SIDE - 4))
        return self.draw(), self.reward * (caught - lost), False, self.steps == STEPS, {}


@pytest.fixture(scope="module")
def played():
    rng = np.random.default_rng(0)
    games = [play_game(Catch(), lambda *_: int(rng.integers(3)), seed) for seed in range(30)]
    return {name: np.stack([getattr(game, name) for game in games]) for name in ("frames", "actions", "rewards")}


def train(out, arrays, init=None, **changes):
    return partwise.train("schema", Episodes.from_arrays(**arrays | changes), out, init=init)


def caught(model, **game):
    agent = model.agent()
    return (play_game(Catch(**game), lambda frame, _: agent.act(frame, last_action=None), 100).rewards > 0).sum()


@pytest.mark.parametrize("size", [0.001, 1, 1000])
def test_the_size_of_the_rewards_does_not_matter(played, tmp_path, size):
    assert caught(train(tmp_path, played, rewards=size * played["rewards"])) == BALLS


def test_rewards_need_not_repeat_exactly(played, tmp_path, rng):
    model = train(tmp_path, played, rewards=played["rewards"] * rng.uniform(0.5, 1.5, played["rewards"].shape))
    assert caught(model) == BALLS and model.warning() is None


def test_rewards_without_a_cause_are_said_to_have_none(played, tmp_path, rng):
    for name, rewards in {"none": None, "shuffled": rng.permuted(played["rewards"], axis=1)}.items():
        assert "No cause of reward" in train(tmp_path / name, played, rewards=rewards).warning()


def test_other_rewards_are_other_data(played, tmp_path):
    train(tmp_path, played)
    with pytest.raises(RunError, match="data"):
        train(tmp_path, played, rewards=-played["rewards"])


def test_it_takes_only_the_actions_that_the_game_has(played, tmp_path):
    model = train(tmp_path, played, actions=played["actions"] + 1)
    start = Catch().reset(seed=0)[0][None]
    tray = [model.predict(start, [[action]]).position[0, 0, -1, 0].item() for action in (1, 2, 3)]
    assert caught(model, first_action=1) == BALLS and tray == [5, 4, 6]


def test_frames_at_another_scale_are_refused(played, tmp_path):
    model, enlarged = train(tmp_path / "plain", played), {"frames": played["frames"].repeat(4, 2).repeat(4, 3)}
    with pytest.raises(DataError, match="same scale"):
        train(tmp_path / "mixed", played, model.run.folder, **enlarged)
    with pytest.raises(DataError, match="same scale"):
        model.explained(Episodes.from_arrays(**played | enlarged)[:2])


@pytest.mark.parametrize("changes", [{"exact": True}, {"search": 10**9}])
def test_an_agent_takes_only_settings_that_it_can_use(played, tmp_path, changes):
    with pytest.raises(SettingsError, match=next(iter(changes))):
        train(tmp_path, played).agent(**changes)
