"""Learn from pixels what the objects are, how they behave and what to do with them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partwise import worlds as worlds  # registers the partwise/... ids with Gymnasium
from partwise.core.errors import PartwiseError
from partwise.core.version import VERSION as __version__

if TYPE_CHECKING:
    from partwise.api import load, train
    from partwise.core.objects import Objects
    from partwise.core.progress import quiet
    from partwise.data.episodes import Episode, Episodes
    from partwise.data.load import load_episodes
    from partwise.evaluation.evaluate import evaluate
    from partwise.report.page import write_report
    from partwise.worlds.collect import collect

__all__ = [
    "Episode",
    "Episodes",
    "Objects",
    "PartwiseError",
    "__version__",
    "collect",
    "evaluate",
    "load",
    "load_episodes",
    "quiet",
    "train",
    "write_report",
]

# Imported on first use, so that `import partwise` does not wait for torch.
_HOMES = {
    "Episode": "data.episodes",
    "Episodes": "data.episodes",
    "Objects": "core.objects",
    "collect": "worlds.collect",
    "evaluate": "evaluation.evaluate",
    "load": "api",
    "load_episodes": "data.load",
    "quiet": "core.progress",
    "train": "api",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'partwise' has no attribute {name!r}")
    return getattr(import_module(f"partwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
