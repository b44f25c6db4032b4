import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from helpers import BLOCKS, PUSH, SHAPES, SMALL_WORLD
from PIL import Image

import partwise
from partwise.cli.main import main


@contextmanager
def skipped_without_rendering():
    """MuJoCo's worlds need a system library on a machine without a display."""
    try:
        yield
    except partwise.PartwiseError as error:
        if "cannot render here" in str(error):
            pytest.skip(str(error))
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with skipped_without_rendering():
        return (yield)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def play():
    """Enough random play to learn from."""
    return partwise.collect(SHAPES, 200, 20, seed=0, env_kwargs=SMALL_WORLD)


@pytest.fixture(scope="session")
def few(play):
    """Just enough to run on."""
    return play[:20]


@pytest.fixture(scope="session")
def unseen():
    return partwise.collect(SHAPES, 200, 5, seed=1, env_kwargs=SMALL_WORLD | {"split": "test", "truth": True})


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    """The processes of one test run share the training, and each gets its own copy of the run."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared

    def train(method, episodes, **steps):
        with FileLock(shared / f"{method}.lock"):
            partwise.train(method, episodes, out=shared / method, **steps)
            return partwise.load(shutil.copytree(shared / method, tmp_path_factory.mktemp("runs") / method))

    return train


@pytest.fixture(scope="session")
def model(play, trained_once):
    return trained_once("howm", play, slot_steps=400, dynamics_steps=900)


@pytest.fixture(scope="session")
def picks():
    return partwise.collect(BLOCKS, 200, 10, seed=0)


@pytest.fixture(scope="session")
def ncs(picks, trained_once):
    steps = {"slot_steps": 200, "entity_steps": 400, "obstruction_steps": 300, "dynamics_steps": 500}
    return trained_once("ncs", picks, **steps)


@pytest.fixture(scope="session")
def pushes():
    with skipped_without_rendering():
        return partwise.collect(PUSH, 250, 20, seed=0)


@pytest.fixture(scope="session")
def kinet(pushes, trained_once):
    steps = {"slot_steps": 450, "dynamics_steps": 700, "decoder_steps": 30, "batch_size": 64}
    return trained_once("kinet", pushes, **steps)


@pytest.fixture
def meshes(tmp_path):
    """One green pyramid, without texture coordinates."""
    folder = tmp_path / "my meshes" / "001_pyramid" / "google_16k"
    folder.mkdir(parents=True)
    (folder / "textured.obj").write_text("v 0 0 0\nv 9 0 0\nv 0 9 0\nv 0 0 3\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    Image.new("RGB", (8, 8), "lime").save(folder / "texture_map.png")
    return folder


def real_data(name, what):
    root = Path(os.environ.get("PARTWISE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (root / name).is_dir():
        pytest.skip(f"{what} are absent; set PARTWISE_TEST_DATA to a folder that holds {name}/")
    return root / name


@pytest.fixture(scope="session")
def authors():
    return real_data("object-library", "the HOWM authors' recordings")


@pytest.fixture(scope="session")
def ycb():
    return real_data("ycb", "the YCB scans")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder of its own, and returns what it printed to stdout."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        status, printed = main(list(map(str, words))), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refused(capsys, tmp_path, monkeypatch):
    """Runs a command that must fail with one line and leave every file as it was, and returns that line."""
    monkeypatch.chdir(tmp_path)

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*") if path.name != ".lock"}

    def run(*words):
        before, _ = files(), capsys.readouterr()
        status, printed = main(list(map(str, words))), capsys.readouterr()
        assert (status, printed.out, printed.err.count("\n")) == (2, "", 1), printed
        assert files() == before
        return printed.err

    return run
