"""Charts, as PNG bytes."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

PLAY = ("return", "cost", "multiplier", "world steps")
"""What a round of play records beside its losses."""


def learning_curves(records: Sequence[Mapping[str, Any]]) -> bytes:
    """A panel for each stage of metrics.jsonl, and a line for each term of its loss."""
    stages: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for term, value in record["losses"].items():
            if term not in PLAY:
                stages[record["stage"]][term].append((record["step"], value))
    figure = Figure(figsize=(4.6 * len(stages), 4), layout="constrained")
    for axes, (stage, terms) in zip(figure.subplots(1, len(stages), squeeze=False)[0], stages.items(), strict=True):
        for term, points in terms.items():
            axes.plot(*np.transpose(points), label=_literal(term), linewidth=1.2)
        values = np.array([value for points in terms.values() for _, value in points])
        axes.set_yscale("log") if values.min() >= 0 < values.max() else axes.set_yscale("symlog", linthresh=0.01)
        axes.set(title=_literal(stage), xlabel="step", ylabel="loss")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small", ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.2))
    return _as_png(figure)


def play_curves(rounds: Sequence[Mapping[str, float]], cost_limit: float) -> bytes:
    """From each round's PLAY."""
    figure, steps = Figure(figsize=(9.6, 2.8), layout="constrained"), np.cumsum([it["world steps"] for it in rounds])
    for axes, name in zip(figure.subplots(1, 3), PLAY, strict=False):
        axes.plot(steps / 1000, [it[name] for it in rounds], ".-", linewidth=1.2, markersize=4)
        axes.set(title=name, xlabel="thousands of steps of practice")
        axes.spines[["top", "right"]].set_visible(False)
        if name == "cost":
            axes.axhline(cost_limit, color="firebrick", linestyle="--", linewidth=1, label="limit")
            axes.legend(frameon=False, fontsize="small")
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


def transition_graph(backdrop: np.ndarray, spots: np.ndarray, counts: np.ndarray) -> bytes:
    """Nodes at spots [M,2] over a frame [H,W,3], with a line for each edge of counts [M,M]; and those counts."""
    figure = Figure(figsize=(9.2, 4.4), layout="constrained")
    picture, table = figure.subplots(1, 2)
    picture.imshow(backdrop)
    pairs = np.argwhere(np.triu(both := counts + counts.T))
    strength = (both[tuple(pairs.T)] / max(both.max(), 1) * min(12 / len(spots), 0.8)).clip(0.02)
    picture.add_collection(LineCollection(list(spots[pairs]), colors=[(1, 0.75, 0.2, it) for it in strength], lw=0.8))
    for node, (x, y) in enumerate(spots.tolist()):
        picture.text(x, y, str(node), size=6, ha="center", va="center", bbox={"boxstyle": "circle,pad=0.15", "fc": "w"})
    picture.set_axis_off()
    figure.colorbar(table.imshow(counts, cmap="Blues"), label="moves seen", shrink=0.8)
    table.set(xlabel="to node", ylabel="from node")
    return _as_png(figure)


def scatter_grid(points: Mapping[str, np.ndarray], colours: Mapping[str, np.ndarray]) -> bytes:
    """A column for each kind of points [N,F], on their first two principal axes, and a row for each colouring [N,3]."""
    figure = Figure(figsize=(3.6 * len(points), 3 * len(colours)), layout="constrained")
    for column, (name, values) in zip(figure.subplots(len(colours), len(points)).T, points.items(), strict=True):
        centred = values - values.mean(0)
        flat = centred @ np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
        for axes, (meaning, colour) in zip(column, colours.items(), strict=True):
            axes.scatter(*flat.T, c=colour, s=14, linewidths=0.2, edgecolors="grey")
            axes.set(title=f"{name}, coloured by {meaning}", xticks=[], yticks=[])
    return _as_png(figure)


def embedding(points: np.ndarray, colours: np.ndarray) -> bytes:
    """points [N,F] under t-SNE, in colours [N,3]."""
    from sklearn.manifold import TSNE  # a second to import, which other reports are spared

    figure = Figure(figsize=(5, 4), layout="constrained")
    flat = TSNE(perplexity=min(15, (len(points) - 1) / 3), init="random", random_state=0).fit_transform(points)
    axes = figure.subplots()
    axes.scatter(flat[:, 0], flat[:, 1], c=colours, s=24, linewidths=0.2, edgecolors="grey")
    axes.set(xticks=[], yticks=[])
    return _as_png(figure)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def _as_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
