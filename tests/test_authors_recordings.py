"""Recordings from the HOWM authors' own simulator."""

import json

import numpy as np
import pytest
from helpers import staged

import partwise


@pytest.mark.slow
def test_default_settings_predict_their_unseen_scenes_exactly(authors, cli):
    assert "20 objects × 4 verbs" in cli("train", "howm", authors / "library-shapes-train.npz", "--out", "run")
    figures = json.loads(cli("eval", "run", authors / "library-shapes-test.npz", "--json"))["figures"]
    assert figures["exact@5"]["model"] >= 0.99 and figures["exact@5"]["nothing_moves"] < 0.05


def test_our_world_follows_the_rules_of_their_hdf5_sample(authors):
    episodes = partwise.load_episodes(authors / "library-shapes-sample.h5")
    assert episodes.frame_size == (50, 50) and episodes.steps > 0
    for episode in episodes:
        cells = episode.truth["cells"]
        env = staged(episode.truth["ids"][0].tolist(), list(map(tuple, cells[0].tolist())), library_size=50)
        np.testing.assert_array_equal([env.step(action)[4]["truth"]["cells"] for action in episode.actions], cells[1:])
