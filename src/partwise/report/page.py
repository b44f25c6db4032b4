"""One self-contained HTML page for one run or several."""

import base64
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import jinja2

from partwise.api import Source, load
from partwise.core.errors import DataError, SettingsError
from partwise.core.files import MARK, PathLike, require_replaceable, write_bytes
from partwise.core.version import VERSION
from partwise.evaluation.evaluate import evaluate
from partwise.evaluation.figures import Figures
from partwise.evaluation.sources import Trial, choose_trial
from partwise.methods.model import Model
from partwise.report import exhibits as shown
from partwise.report import graph_exhibits, imagination_exhibits, keypoint_exhibits, schema_exhibits
from partwise.report.charts import learning_curves
from partwise.report.exhibits import ROLLOUT_STEPS, SCATTERED, Exhibit
from partwise.report.tables import run_facts, score_rows, scored_on
from partwise.training.runs import Run

HEADLINE = (
    *("exact@5", "mrr@5", "position_error@5", "miou", "moved_error_share", "keypoints_on_objects"),
    *("fractional_success", "goals_reached", "score", "cost", "explained"),
)

EXHIBITS: list[tuple[str, Callable[[Any, Trial], Exhibit | None]]] = [
    ("perceive", shown.objects),
    ("predict", shown.rollouts),
    ("binding", shown.binding),
    ("graph", graph_exhibits.type_against_state),
    ("graph", graph_exhibits.nodes),
    ("graph", graph_exhibits.edges),
    ("adjacency", keypoint_exhibits.pushes),
    ("adjacency", keypoint_exhibits.worst_pushes),
    ("adjacency", keypoint_exhibits.features),
    ("agent", shown.plan),
    ("agent", shown.hardest_episodes),
]
"""Each with the ability that it needs."""

TERMS = {
    "score": "is the sum of a game's rewards",
    "cost": "is the sum of a game's costs",
    "standing still": "leaves every motor off",
    "exact": "is the share of rollouts with every object in its true cell",
    "fractional success": "is the share of the objects misplaced at the start that end in place, less any that were "
    "put out of place",
    "nothing moves": "predicts the first frame",
    "random play": "takes random actions, in the model or in the world",
}


def write_report(
    runs: PathLike | Sequence[PathLike],
    out: PathLike | None = None,
    *,
    data: Source | None = None,
    allow: Collection[str] = (),
) -> Path:
    """Write the page to `out`: by default report.html, in the folder of a single run or else in the current one.

    It shows each run's stored scores; a finished run without any is scored first, as is every one if `data` is given.
    """
    folders = list(dict.fromkeys(map(Path, [runs] if isinstance(runs, str | os.PathLike) else runs)))
    if not folders:
        raise SettingsError("name at least one run to report on")
    names = [folder.resolve().name for folder in folders]
    named = dict(zip(names if len(set(names)) == len(names) else map(str, folders), map(Run, folders), strict=True))
    for run in named.values():
        run.config()
    path = require_replaceable(out or (folders[0] if len(folders) == 1 else Path()) / "report.html", ".html")

    sections = [{"name": name, **_section(run, data, allow)} for name, run in named.items()]
    pages = jinja2.Environment(loader=jinja2.PackageLoader("partwise.report", ""), autoescape=True, trim_blocks=True)
    pages.filters["embedded"] = _embedded
    scores = _scores(named)
    headings = {cell.partition(",")[0] for table in scores for row in table["rows"] for cell in row}
    terms = [f"“{term.capitalize()}” {meaning}." for term, meaning in TERMS.items() if term in headings]
    page = pages.get_template("page.html.jinja").render(
        runs=sections, scores=scores, terms=terms, mark=MARK, version=VERSION
    )
    write_bytes(path, page.encode())
    return path


def _section(run: Run, data: Source | None, allow: Collection[str]) -> dict[str, Any]:
    exhibits, remarks, facts, verdicts = list[Exhibit](), list[str](), dict[str, str](), list[str | None]()
    if run.weights_file.exists() or run.checkpoint_file.exists():
        model = load(run.folder, allow=allow, unfinished=True)
        facts, verdicts = model.facts(), [] if model.plays and run.scores() else [model.warning()]
        try:
            if run.finished and (data is not None or not run.scores()):
                evaluate(model, data)
            _show(model, data, exhibits, remarks)
        except DataError as error:  # a half-trained or failed model still gets its page
            if data is not None and run.finished and not exhibits:
                raise
            remarks.append(f"Some pictures are missing: {error}.")
    if records := run.metrics():
        exhibits.append(
            Exhibit(
                "Learning curves", "Each term of the loss, on single batches or rounds.", [learning_curves(records)]
            )
        )
    verdicts += [verdict for scores in run.scores().values() for verdict in scores.get("verdicts", ())]
    return {
        "verdicts": list(dict.fromkeys(filter(None, verdicts))),
        "facts": run_facts(run) | {name: fact for name, fact in facts.items() if fact not in verdicts},
        "exhibits": exhibits,
        "remarks": remarks,
        "settings": run.config()["settings"],
    }


def _show(model: Model, data: Source | None, exhibits: list[Exhibit], remarks: list[str]) -> None:
    if missing := [ability for ability in ("perceive", "predict", "plan") if not (model.can(ability) or model.plays)]:
        remarks.append(f"This model does not offer: {', '.join(missing)}.")
    if not model.run.finished:
        remarks.append("Training has not finished. The pictures show the latest checkpoint.")
    if model.can("cost_limit"):
        exhibits += imagination_exhibits.exhibits_of(model, data)
        return
    trial = choose_trial(model.run, data, None, SCATTERED, ROLLOUT_STEPS, seed=0)
    if model.can("rules"):
        exhibits += schema_exhibits.exhibits_of(model, trial)
        return
    for ability, make in EXHIBITS:
        if model.can(ability) and (model.run.finished or ability != "agent") and (exhibit := make(model, trial)):
            exhibits.append(exhibit)


def _scores(runs: dict[str, Run]) -> list[dict[str, Any]]:
    """A table for each evaluation, with a column for each run that underwent it."""
    sources: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, run in runs.items():
        for identity, scores in run.scores().items():
            sources[identity][name] = scores
    return [
        {
            "source": _heading(next(iter(scored.values()))),
            "models": len(scored),
            "rows": score_rows({name: scores["figures"] for name, scores in scored.items()}),
            "headline": score_rows({name: _headline(scores["figures"]) for name, scores in scored.items()}),
            "notes": {name: " ".join(scores["notes"]) for name, scores in scored.items()},
        }
        for scored in sources.values()
    ]


def _heading(scores: dict[str, Any]) -> str:
    return f"{scores['source']}, {scored_on(scores)}"


def _headline(figures: Figures) -> Figures:
    return {name: figures[name] for name in HEADLINE if name in figures} or figures


def _embedded(image: bytes) -> str:
    return f"data:image/{'gif' if image.startswith(b'GIF') else 'png'};base64,{base64.b64encode(image).decode()}"
