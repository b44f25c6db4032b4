"""Notes and progress bars, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_EVERY_SECONDS = 10

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(note: str) -> None:
    _console.print(note)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide notes and progress bars inside the block."""
    before, _console.quiet = _console.quiet, True
    try:
        yield
    finally:
        _console.quiet = before


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `update(done, note="")`. A terminal gets a bar; a log gets a line now and then."""
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    live = _console.is_terminal and not _console.quiet
    with Progress(
        *columns, TextColumn("{task.description}"), console=_console, transient=True, disable=not live
    ) as bar:
        task, logged = bar.add_task("", total=total, completed=done), time.monotonic()

        def update(done: int, note: str = "") -> None:
            nonlocal logged
            if live:
                bar.update(task, completed=done, description=note)
            elif time.monotonic() - logged > LOG_EVERY_SECONDS:
                logged = time.monotonic()
                say(f"{label} {done}/{total} {note}".rstrip())

        yield update
