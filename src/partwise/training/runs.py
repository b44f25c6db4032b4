"""A run on disk: its files, and who may write them."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import safetensors.torch
from torch import Tensor

from partwise.core.errors import PartwiseError, RunError
from partwise.core.files import PARTIAL, PathLike, read_json, write_bytes, write_json
from partwise.data.episodes import Episodes
from partwise.data.load import load_episodes

FORMAT_VERSION = 1
CONFIG_KEYS = {"preset", "settings", "seed", "minutes", "init", "plan", "signature", "data"}
LOCK = ".lock"
EXPERIENCE = "experience."
"""The part of a model that only further training needs. It has a file of its own, which may be deleted."""


@dataclass
class Checkpoint:
    """Everything that training needs to go on from where it was."""

    weights: Mapping[str, Tensor]
    done: dict[str, int] = field(default_factory=dict)
    """Steps taken in each stage that has begun, in order."""
    optimiser: Mapping[str, Tensor] = field(default_factory=dict)
    """The state of the last of those stages."""
    seconds: float = 0.0


class Run:
    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self.config_file = self.folder / "config.json"
        self.weights_file = self.folder / "weights.safetensors"
        self.experience_file = self.folder / "experience.safetensors"
        self.checkpoint_file = self.folder / "checkpoint.safetensors"
        self.metrics_file = self.folder / "metrics.jsonl"
        self.scores_file = self.folder / "scores.json"
        self.held_out_folder = self.folder / "held-out"

    @property
    def exists(self) -> bool:
        return self.config_file.is_file()

    @property
    def finished(self) -> bool:
        return self.weights_file.exists() and not self.checkpoint_file.exists()

    def config(self) -> dict[str, Any]:
        if not self.exists:
            cause = "has no config.json" if self.folder.exists() else "does not exist"
            raise RunError(f"{self.folder} {cause}; give the --out folder of a training")
        with _reading(self.config_file):
            config = read_json(self.config_file)
        if not isinstance(config, dict) or not {"format_version", "method"} <= config.keys():
            raise RunError(f"{self.folder} holds something else, not a partwise run")
        if config["format_version"] > FORMAT_VERSION:
            raise RunError(f"{self.folder} has run format {config['format_version']}; upgrade partwise to open it")
        if lacking := sorted(CONFIG_KEYS - config.keys()):
            raise RunError(f"{self.config_file} lacks {lacking[0]!r}; restore it from a copy or train again")
        return config

    def write_config(self, config: Mapping[str, Any]) -> None:
        write_json(self.config_file, {"format_version": FORMAT_VERSION, **config})

    def weights(self, unfinished: bool = False) -> Mapping[str, Tensor]:
        """The final weights; with `unfinished`, the latest checkpoint's if there are none yet."""
        if unfinished and not self.weights_file.exists() and (checkpoint := self.checkpoint()):
            return checkpoint.weights
        if not self.weights_file.exists():
            raise RunError(f"{self.folder} has not finished training; run the same train command again to resume it")
        with _reading(self.weights_file):
            return safetensors.torch.load(self.weights_file.read_bytes())

    def experience(self) -> dict[str, Tensor]:
        with _reading(self.experience_file, "remove it, and training goes on without what it held"):
            return safetensors.torch.load(self.experience_file.read_bytes()) if self.experience_file.exists() else {}

    def finish(self, weights: Mapping[str, Tensor]) -> None:
        if experience := {name: value for name, value in weights.items() if name.startswith(EXPERIENCE)}:
            _write_tensors(self.experience_file, experience)
        _write_tensors(self.weights_file, {name: value for name, value in weights.items() if name not in experience})
        self.scores_file.unlink(missing_ok=True)  # they were those of earlier weights
        self.checkpoint_file.unlink(missing_ok=True)

    def checkpoint(self) -> Checkpoint | None:
        if not self.checkpoint_file.exists():
            return None
        with _reading(self.checkpoint_file), safetensors.safe_open(self.checkpoint_file, "pt") as file:
            groups: dict[str, dict[str, Tensor]] = {"weights": {}, "optimiser": {}}
            for key in file.keys():  # noqa: SIM118 (not a dict)
                group, _, name = key.partition(".")
                groups[group][name] = file.get_tensor(key).clone()
            progress = json.loads(file.metadata()["progress"])
            return Checkpoint(groups["weights"], progress["done"], groups["optimiser"], progress["seconds"])

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        tensors = {f"weights.{name}": value for name, value in checkpoint.weights.items()}
        tensors |= {f"optimiser.{name}": value for name, value in checkpoint.optimiser.items()}
        progress = json.dumps({"done": checkpoint.done, "seconds": checkpoint.seconds})
        _write_tensors(self.checkpoint_file, tensors, {"progress": progress})

    def metrics(self) -> list[dict[str, Any]]:
        """The learning curves. What follows the last line break is still being written."""
        with _reading(self.metrics_file):
            lines = self.metrics_file.read_bytes().split(b"\n")[:-1] if self.metrics_file.exists() else []
            return [json.loads(line) for line in lines]

    def log(self, record: Mapping[str, Any]) -> None:
        with self.metrics_file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def rewind_metrics(self, done: Mapping[str, int]) -> None:
        """Drop the records of steps that will be taken again."""
        kept = [record for record in self.metrics() if record["step"] <= done.get(record["stage"], 0)]
        write_bytes(self.metrics_file, "".join(json.dumps(record) + "\n" for record in kept).encode())

    def held_out(self) -> Episodes | None:
        """The episodes that were kept from training, if the data could spare any."""
        return load_episodes(self.held_out_folder) if self.held_out_folder.exists() else None

    def scores(self) -> dict[str, Any]:
        """Every evaluation of the final weights, by what identifies its episodes and options."""
        with _reading(self.scores_file, "remove it and evaluate again"):
            return read_json(self.scores_file) if self.scores_file.exists() else {}

    def record_scores(self, identity: str, scores: Mapping[str, Any]) -> None:
        with suppress(OSError, RunError):  # a run that cannot keep scores can still be scored
            write_json(self.scores_file, self.scores() | {identity: scores})

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the folder's only writer. A new run that is refused before its first checkpoint leaves nothing behind."""
        fresh, made = not self.exists, not self.folder.exists()
        if fresh and not made and (self.folder.is_file() or any(map(_is_content, self.folder.iterdir()))):
            raise RunError(f"{self.folder} already holds something else; choose another --out")
        if not fresh:
            self.config()  # somebody else's config.json is refused before anything is written beside it
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.folder / LOCK, blocking=False).acquire()
        except filelock.Timeout:
            raise RunError(f"another process is training into {self.folder}; wait, or choose another --out") from None
        with lock:
            self._remove(self.folder.glob(f".*{PARTIAL}"))
            try:
                yield
            except PartwiseError:
                if fresh and not self.checkpoint_file.exists():
                    self._remove(iter([self.folder]) if made else self.folder.iterdir())
                raise

    @staticmethod
    def _remove(paths: Iterator[Path]) -> None:
        for path in list(paths):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_content(path: Path) -> bool:
    return path.name != LOCK and not (path.name.startswith(".config.json.") and path.suffix == PARTIAL)


def _write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    portable = {name: value.detach().to("cpu", copy=True).contiguous() for name, value in tensors.items()}
    write_bytes(path, safetensors.torch.save(portable, metadata))


@contextmanager
def _reading(path: Path, remedy: str = "restore it from a copy or train again") -> Iterator[None]:
    try:
        yield
    except (ValueError, safetensors.SafetensorError) as error:
        raise RunError(f"{path} is cut off or damaged ({error}); {remedy}") from error
