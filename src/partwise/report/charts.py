"""Charts, as PNG bytes."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def learning_curves(records: Sequence[Mapping[str, Any]]) -> bytes:
    """A panel for each stage of metrics.jsonl, and a line for each term of its loss."""
    stages: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for term, value in record["losses"].items():
            stages[record["stage"]][term].append((record["step"], max(value, 1e-6)))
    figure = Figure(figsize=(4.6 * len(stages), 3.2), layout="constrained")
    for axes, (stage, terms) in zip(figure.subplots(1, len(stages), squeeze=False)[0], stages.items(), strict=True):
        for term, points in terms.items():
            axes.semilogy(*np.transpose(points), label=_literal(term), linewidth=1.2)
        axes.set(title=_literal(stage), xlabel="step", ylabel="loss")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small", ncols=2)
    return _as_png(figure)


def binding_matrix(binding: np.ndarray) -> bytes:
    """binding [N,K], drawn with a row for each slot."""
    objects, slots = binding.shape
    figure = Figure(figsize=(min(1.6 + 0.28 * objects, 9), 0.9 + 0.28 * slots), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(binding.T, cmap="Blues", vmin=0, vmax=1, aspect="auto"), label="attention")
    axes.set(xlabel="object that an action names", ylabel="slot", yticks=range(slots))
    axes.set_xticks(range(0, objects, -(-objects // 30)))
    axes.tick_params(labelsize="small")
    return _as_png(figure)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def _as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
