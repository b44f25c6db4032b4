"""Scores and runs as rows of text, for the terminal and for the page."""

from collections.abc import Mapping, Sequence
from typing import Any

from partwise.core.actions import ActionLayout, ActionRange
from partwise.core.errors import DataError
from partwise.data.episodes import Episodes
from partwise.evaluation.figures import BASELINES, Figures, in_order, title
from partwise.methods.signature import Signature
from partwise.training.runs import Run


def score_rows(models: Mapping[str, Figures]) -> list[list[str]]:
    """A header, then a row for each score: every model, and the baselines of the first model that has the score."""
    merged = in_order({name: figure for figures in reversed(list(models.values())) for name, figure in figures.items()})
    baselines = [it for it in BASELINES if any(it in figure for figure in merged.values())]
    rows = [["", *models, *(baseline.replace("_", " ") for baseline in baselines)]]
    for name, figure in merged.items():
        values = [figures.get(name, {}).get("model") for figures in models.values()] + list(map(figure.get, baselines))
        rows.append([title(name), *("–" if value is None else f"{value:z.3f}" for value in values)])
    return rows


def scored_on(scores: Mapping[str, Any]) -> str:
    return f"{scores['episodes']:,} episode{'s' * (scores['episodes'] != 1)}"


def run_facts(run: Run) -> dict[str, str]:
    config = run.config()
    data: Mapping[str, Any] = config["data"]
    facts = {
        "method": f"{config['method']}, preset {config['preset']}, seed {config['seed']}",
        "data": f"{data['name'] or 'episodes'}, {data['steps']:,} steps",
        "actions": str(Signature.from_json(config["signature"]).actions),
        "steps or rounds": ", ".join(f"{stage} {steps:,}" for stage, steps in config["plan"].items()) or "none",
    }
    if not run.finished:
        latest = [f"; it has reached {it['stage']} step {it['step']:,}" for it in run.metrics()[-1:]]
        return facts | {"training": "".join(["not finished", *latest])}
    return facts | {
        "training": f"{config['seconds']:.0f} s and {config['peak_memory_gb']:.2f} GB on {config['hardware']}"
    }


def episode_facts(episodes: Episodes) -> dict[str, str]:
    lengths, first = [len(episode) for episode in episodes], episodes[0]
    each = str(lengths[0]) if len(set(lengths)) == 1 else f"{min(lengths)} to {max(lengths)}"
    facts = {
        "episodes": f"{len(episodes):,} of {each} steps, {episodes.steps:,} in all",
        "frames": "{}×{} pixels (height × width)".format(*episodes.frame_size),
        "actions": _actions(episodes),
        "also": ", ".join(name for name in ("rewards", "costs", "proprio") if getattr(first, name) is not None),
        "truth": ", ".join(first.truth),
        "world": " ".join([episodes.env_id or "", *(f"{key}={value}" for key, value in episodes.env_kwargs.items())]),
        "fingerprint": episodes.fingerprint,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _actions(episodes: Episodes) -> str:
    if (first := episodes[0].actions) is None:
        return "none"
    try:
        if not episodes[0].has_discrete_actions:
            return str(ActionRange.of(episodes.vector_actions()))
        layout = ActionLayout.of(episodes.discrete_actions(), episodes.action_count, verbs=0)
    except DataError:
        return f"{first.dtype} of shape {list(first.shape[1:])}"
    return f"{layout}; {len(layout.seen)} of them occur"


def aligned(rows: Sequence[Sequence[str]], numbers: bool = True) -> str:
    """Plain text. All columns but the first are set to the right if they hold `numbers`."""
    widths, pad = [max(map(len, column)) for column in zip(*rows, strict=True)], str.rjust if numbers else str.ljust
    lines = ([row[0].ljust(widths[0]), *map(pad, row[1:], widths[1:], strict=True)] for row in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)
