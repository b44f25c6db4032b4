"""Writing files so that a reader, or a kill, never meets half of one."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from partwise.core.errors import SettingsError

PathLike = str | os.PathLike[str]
PARTIAL = ".partial"
MARK = "made by partwise"
"""Stands near the start of every picture, page and table that we write, so that we replace no file but our own."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name for a file or a folder, which takes the place of `path` if the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        yield draft
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=1) + "\n").encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def require_replaceable(path: PathLike, suffix: str) -> Path:
    """`path`, if a picture or a page of this kind can be written there without losing somebody else's file."""
    if (path := Path(path)).exists() and not (path.is_file() and _is_ours(path)):
        raise SettingsError(f"{path} already holds something else; choose another --out")
    if path.suffix and not suffix.startswith(path.suffix.lower()):
        raise SettingsError(f"{path} would be a {suffix} file; give it that suffix")
    return path


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return not (start := file.read(2048)) or MARK.encode() in start


def is_vacant(path: Path) -> bool:
    """Whether a folder can be made here without losing anything."""
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))
