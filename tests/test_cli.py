import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import SHAPES, arrays, staged
from PIL import Image

import partwise


@pytest.fixture
def run(model, tmp_path):
    return shutil.copytree(model.run.folder, tmp_path / "trained", ignore=shutil.ignore_patterns("scores.json"))


def test_help_does_not_import_torch():
    code = "import sys; from partwise.cli.main import main; main([]); assert 'torch' not in sys.modules"
    assert "demo" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_a_methods_help_lists_its_settings(capsys, cli):
    with pytest.raises(SystemExit, match="0"):
        cli("train", "howm", "--preset", "published", "--help")
    assert "--slot-batch-size" in capsys.readouterr().out


def test_collect_inspect_train_and_eval(cli):
    cli("collect", SHAPES, "--out", "play", "--episodes", 30, "--steps", 6, "--truth", "--env-kwargs", "library_size=6")
    assert "30 of 6 steps" in cli("inspect", "play") and Image.open("play-sheet.png").width > 600
    assert "6 objects × 4 verbs" in cli(
        "train", "howm", "play", "--out", "run", "--slot-steps", 60, "--dynamics-steps=9"
    )
    assert "slots 60, dynamics 9" in cli("inspect", "run") and Path("run/sheet.png").exists()
    assert json.loads(cli("eval", "run", "play", "--json"))["episodes"] == 3
    assert "nothing moves" in cli("eval", "run", "--episodes", 10, "--goals", 0)


def test_the_demo_ends_with_a_report(cli, monkeypatch, model):
    monkeypatch.setattr("partwise.cli.demo.train", lambda *args, **options: partwise.load("demo"))
    monkeypatch.setattr("partwise.cli.demo.evaluate", partial(partwise.evaluate, episodes=50, goals=3))
    shutil.copytree(model.run.folder, "demo")
    printed = cli("demo", "--out", "demo")
    assert "goals reached" in printed and Path(printed.split("report: ")[1].strip()).is_file()


@pytest.mark.parametrize(
    ("mode", "scale", "suffix"), [("RGB", 1, "png"), ("RGBA", 4, "png"), ("P", 1, "gif"), ("RGB", 6, "jpg")]
)
def test_a_plan_between_pictures_works_in_the_world(cli, run, mode, scale, suffix):
    env = staged([0, 7], [(0, 0), (0, 1)], goal := [(0, 1), (0, 0)])
    for name, frame in (("start", env.render()), ("goal", env.draw([0, 7], goal))):
        image = Image.fromarray(frame.repeat(scale, 0).repeat(scale, 1))
        image.convert(mode, palette=Image.Palette.ADAPTIVE).save(f"{name}.{suffix}")
    actions = cli("plan", run, "--start", f"start.{suffix}", "--goal", f"goal.{suffix}").split()
    assert [env.step(int(action))[4]["is_success"] for action in actions][-1]
    assert Image.open(run / "plan.gif").n_frames == len(actions) + 1


def test_a_plan_in_a_world_replaces_only_our_own_animation(cli, refused, run):
    for seed in (1, 2):
        actions = cli("plan", run, "--env", SHAPES, "--seed", seed, "--out", "plan.gif").split()
        assert Image.open("plan.gif").n_frames == len(actions) + 1
    Image.new("RGB", (9, 9)).save("plan.gif")
    assert "already holds" in refused("plan", run, "--env", SHAPES, "--out", "plan.gif")


@pytest.fixture
def files(few, run, tmp_path):
    frames, actions = arrays(few[:4])
    recordings = {
        "good": (frames, actions),
        "short": (frames[:, 1:], actions),
        "nan": (np.where(frames == 255, np.nan, frames), actions),
        "still": (frames[:, :1].repeat(21, axis=1), actions),
        "strange": (frames, actions + 400),
        "analogue": (frames, actions / 7),
        "wide": (np.tile(frames, (2, 1)), actions),
    }
    for name, (frames, actions) in recordings.items():
        np.savez_compressed(tmp_path / name, frames=frames, actions=actions)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:900])
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / "draft.txt").write_text("mine")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train howm missing.npz --out run", "missing.npz does not exist"),
        ("train howm cut.npz --out run", "cut off"),
        ("train howm short.npz --out run", "20 actions need 21 frames"),
        ("train howm nan.npz --out run", "NaN"),
        ("train howm still.npz --out run", "nothing moves"),
        ("train cswm still.npz --out run", "nothing moves"),
        ("train howm analogue.npz --out run", "one whole number a step"),
        ("train hown good.npz --out run", "did you mean 'howm'"),
        ("train howm partwise/Shape-v0 --out run", "did you mean 'partwise/Shapes-v0'"),
        ("train howm good.npz --out run --preset publish", "did you mean 'published'"),
        ("train howm good.npz --out run --slot-step 3", "did you mean '--slot-steps'"),
        ("train howm good.npz --out run --batch-size 0", "at least 1"),
        ("train howm good.npz --out run --minutes -1", "minutes must be"),
        ("train howm good.npz --out run --device abacus", "not available"),
        ("train howm good.npz --out run --init thesis", "no config.json"),
        ("train howm good.npz --out thesis", "already holds"),
        ("train howm good.npz --out good.npz", "already holds"),
        ("train howm good.npz --out trained", "choose another --out"),
        ("train howm good.npz", "--out"),
        ("train howm good.npz --out run --dynamics os:path", "not a dynamics"),
        ("train os:getcwd good.npz --out run", "not a method"),
        ("collect partwise/Shapes-v0 --out play --env-kwargs max_episode_steps=0", "cannot open"),
        ("collect partwise/Shapes-v0 --out play.npz", "saved as a folder"),
        ("plan trained --env partwise/Shapes-v0 --out plan.png", "would be a .gif"),
        ("collect partwise/RushHours-v0 --out play", "did you mean 'partwise/RushHour-v0'"),
        ("collect partwise/Shapes-v0 --out play --env-kwargs colour=red", "colour"),
        ("collect partwise/Shapes-v0 --out thesis", "already holds"),
        ("eval trained strange.npz", "never seen action"),
        ("eval trained wide.npz", "other proportions"),
        ("eval thesis", "no config.json"),
        ("plan trained --start good.npz --goal good.npz", "as a picture"),
        ("plan trained --start a.png", "both --start and --goal"),
        ("report trained --out thesis/draft.txt", "already holds"),
        ("inspect thesis", "not a recording"),
        ("bench object-libary", "did you mean 'object-library'"),
        ("bench object-library --shard 3/2", "I/N"),
        ("bench object-library --out thesis", "already holds"),
        ("trian", "did you mean 'train'"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(files, refused, command, cause):
    assert cause in refused(*command.split())
