import json

import h5py
import numpy as np
import pytest
from helpers import SHAPES, arrays

import partwise
from partwise import Episodes, PartwiseError
from partwise.data.windows import Windows

FORMS = {
    "float 0-1": lambda frames: frames / 255,
    "float16 0-1": lambda frames: (frames / 255).astype(np.float16),
    "float 0-255": lambda frames: frames.astype(np.float32),
    "int64": lambda frames: frames.astype(np.int64),
    "RGBA": lambda frames: np.concatenate([frames, np.full_like(frames[..., :1], 255)], axis=-1),
    "channel-first": lambda frames: np.moveaxis(frames, -1, 2),
    "channel-first float": lambda frames: np.moveaxis(frames, -1, 2).astype(np.float32) / 255,
}


@pytest.mark.parametrize("form", FORMS)
def test_frames_as_people_keep_them_equal_clean_ones(few, form, tmp_path):
    frames, actions = arrays(few[:3])
    np.savez(tmp_path / "play.npz", frames=FORMS[form](frames), actions=actions[..., None].astype(np.float32))
    assert partwise.load_episodes(tmp_path / "play.npz").fingerprint == few[:3].fingerprint


@pytest.mark.parametrize("form", [np.s_[..., 0], np.s_[..., :1], np.s_[:, :, None, :, :, 0]])
def test_grey_frames_equal_their_rgb_copies(few, form):
    frames, actions = arrays(few[:3])
    expected = Episodes.from_arrays(frames[..., :1].repeat(3, axis=-1), actions)
    assert Episodes.from_arrays(frames[form], actions).fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frames, actions: (frames / 127.5 - 1, actions), "from -1 to 1"),
        (lambda frames, actions: (frames * 257.0, actions), "0-1 or 0-255"),
        (lambda frames, actions: (np.where(frames > 0, np.nan, 0), actions), "NaN"),
        (lambda frames, actions: (frames, actions * np.nan), "NaN"),
        (lambda frames, actions: (frames[:, :-1], actions), "20 actions need 21 frames, found 20"),
        (lambda frames, actions: (frames, actions[:2]), "3 episodes of frames but 2 of actions"),
        (lambda frames, actions: (frames[..., :2], actions), r"expected frames \[N,H,W,3\]"),
        (lambda frames, actions: ([frames[0], frames[1, :, :40]], actions[:2]), "differ in size"),
        (lambda frames, actions: (frames[:0], actions[:0]), "no episodes"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(few, spoil, message):
    with pytest.raises(PartwiseError, match=message):
        Episodes.from_arrays(*spoil(*arrays(few[:3])))


def ragged(few, lengths=(1, 6, 3, 0)):
    return Episodes.from_arrays(
        [it.frames[: steps + 1] for it, steps in zip(few, lengths, strict=False)],
        [it.actions[:steps] for it, steps in zip(few, lengths, strict=False)],
    )


def test_padded_episodes_with_lengths_equal_ragged_ones(few, tmp_path):
    frames, actions = arrays(few[:4])
    np.savez(tmp_path / "play.npz", frames=frames, actions=actions, lengths=[1, 6, 3, 0])
    assert partwise.load_episodes(tmp_path / "play.npz").fingerprint == ragged(few).fingerprint


def test_no_window_spans_two_episodes_and_short_ones_are_counted(few, capsys):
    episodes = ragged(few)
    windows = Windows(episodes, 3)
    assert "2 of 4 episodes" in capsys.readouterr().err
    expected = [episodes[1].frames[start : start + 4] for start in range(4)] + [episodes[2].frames]
    every = np.arange(len(windows))
    np.testing.assert_array_equal(windows.frames(every), expected)
    np.testing.assert_array_equal(
        np.concatenate([it.frames for it in episodes])[windows.frame_numbers(every)], expected
    )
    with pytest.raises(PartwiseError, match="no episode has the 7 steps"):
        Windows(episodes, 7)


def test_the_native_format_keeps_everything(tmp_path):
    episodes = partwise.collect(SHAPES, 4, 60, env_kwargs={"objects": 1, "truth": True})
    assert len({len(it) for it in episodes}) > 1 and any(it.terminated for it in episodes)
    loaded = partwise.load_episodes(episodes.save(tmp_path / "play"))
    for before, after in zip(episodes, loaded, strict=True):
        np.testing.assert_equal(after.arrays(), before.arrays())
    for detail in ("action_space", "fps", "env_id", "env_kwargs"):
        assert getattr(loaded, detail) == getattr(episodes, detail)


def test_saving_never_overwrites_other_data(few, tmp_path):
    few[:2].save(tmp_path / "play")
    few[:2].save(tmp_path / "play")
    with pytest.raises(PartwiseError, match="already holds"):
        few[2:4].save(tmp_path / "play")
    assert partwise.load_episodes(tmp_path / "play").fingerprint == few[:2].fingerprint


def test_a_newer_format_is_refused(few, tmp_path):
    index = few[:2].save(tmp_path / "play") / "episodes.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format_version": 99}))
    with pytest.raises(PartwiseError, match="upgrade"):
        partwise.load_episodes(tmp_path / "play")


def write_hdf5(path, episodes):
    with h5py.File(path, "w") as file:
        for number, episode in enumerate(episodes):
            frames = np.moveaxis(episode.frames, -1, 1).astype(np.float32) / 255
            file.create_group(str(number)).update(obs=frames[:-1], next_obs=frames[1:], action=episode.actions)


def test_hdf5_episodes_are_read_in_numerical_order(few, tmp_path):
    write_hdf5(tmp_path / "play.h5", few[:12])
    assert partwise.load_episodes(tmp_path / "play.h5").fingerprint == few[:12].fingerprint


@pytest.mark.parametrize("kept", [0, 0.1, 0.6, 0.999])
@pytest.mark.parametrize("name", ["play.npz", "play.h5", "play/frames.npy", "play/episodes.json"])
def test_cut_off_files_are_refused(few, tmp_path, name, kept):
    frames, actions = arrays(few[:2])
    np.savez_compressed(tmp_path / "play.npz", frames=frames, actions=actions)
    write_hdf5(tmp_path / "play.h5", few[:2])
    few[:2].save(tmp_path / "play")
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(PartwiseError, match="cut off"):
        partwise.load_episodes(tmp_path / name.split("/")[0])


def test_pickles_are_never_opened(few, tmp_path):
    np.savez(tmp_path / "play.npz", frames=np.array([it.frames for it in ragged(few)], dtype=object))
    with pytest.raises(PartwiseError, match="pickled"):
        partwise.load_episodes(tmp_path / "play.npz")


def test_an_episode_that_goes_on_after_its_end_is_refused(few):
    with pytest.raises(PartwiseError, match="goes on after it is terminated at step 7"):
        Episodes.from_arrays(few[0].frames, few[0].actions, terminated=np.arange(20) == 7)


def test_one_channel_first_clip_needs_no_actions(few):
    (episode,) = Episodes.from_arrays(np.moveaxis(few[0].frames, -1, 1))
    np.testing.assert_array_equal(episode.frames, few[0].frames)


def test_truth_that_is_not_about_episodes_does_not_block_a_file(few, tmp_path):
    frames, actions = arrays(few)
    np.savez(tmp_path / "play.npz", frames=frames, actions=actions, true_grid=5, true_colours=np.zeros((7, 3)))
    assert partwise.load_episodes(tmp_path / "play.npz").fingerprint == few.fingerprint


def test_booleans_select_as_a_mask(few):
    assert list(few[:3][[True, False, True]]) == list(few[:3][np.array([True, False, True])]) == [few[0], few[2]]
