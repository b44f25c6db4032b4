"""Merge cells into Markdown, CSV or LaTeX, with the number of seeds and their spread."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from partwise.core.errors import RunError
from partwise.evaluation.bench.cells import Result, Suite

LATEX_WORDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "–": "--",
    "×": r"$\times$",
}


@dataclass
class Measurements:
    values: list[float] = field(default_factory=list)
    hardware: set[str] = field(default_factory=set)


Tables = dict[str, dict[tuple[str, str], Measurements]]
"""By title, then by row and column."""


def summarise(suite: Suite, results: Sequence[Result]) -> Tables:
    if not results:
        raise RunError("there are no cells to show; measure some first, or check --out")
    tables: Tables = defaultdict(lambda: defaultdict(Measurements))
    for title, row, column, value, machine in suite.entries(results):
        tables[title][row, column].values.append(value)
        tables[title][row, column].hardware.add(machine)
    return tables


def as_markdown(tables: Tables) -> str:
    blocks = []
    for title, rows in _grids(tables):
        header, *body = (
            "| " + " | ".join(re.sub(r"([\\|<_*`\[])", r"\\\1", text) for text in row) + " |" for row in rows
        )
        blocks.append("\n".join([f"### {title}", "", header, "|---" + "|--:" * (len(rows[0]) - 1) + "|", *body]))
    return "\n\n".join([*blocks, _legend(tables)])


def as_latex(tables: Tables) -> str:
    blocks = []
    for title, rows in _grids(tables):
        header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in rows)
        opening = rf"\begin{{table}}\caption{{{_latex(f'{title}. {_legend(tables)}')}}}"
        tabular = [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", header, r"\hline", *body, r"\end{tabular}"]
        blocks.append("\n".join([opening, *tabular, r"\end{table}"]))
    return "\n\n".join(blocks)


def as_csv(tables: Tables) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["table", "row", "column", "hardware", "n", "mean", "sd", "min", "max"])
    for title, table in tables.items():
        for (row, column), it in table.items():
            # The apostrophe keeps a spreadsheet from taking a name for a formula.
            names = [
                re.sub(r"^(?=[=+\-@\s])", "'", name) for name in (title, row, column, "; ".join(sorted(it.hardware)))
            ]
            spread = stdev(it.values) if len(it.values) > 1 else ""
            writer.writerow([*names, len(it.values), fmean(it.values), spread, min(it.values), max(it.values)])
    return text.getvalue().rstrip("\n")


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}


def _grids(tables: Tables) -> Iterator[tuple[str, list[list[str]]]]:
    marks = _marks(tables)
    for title, table in tables.items():
        rows, columns = (list(dict.fromkeys(names)) for names in zip(*table, strict=True))
        body = [[row, *(_text(table.get((row, column)), marks) for column in columns)] for row in rows]
        yield title, [["", *columns], *body]


def _marks(tables: Tables) -> dict[str, str]:
    """The most used hardware has no mark, and the others have letters."""
    used = Counter(machine for table in tables.values() for it in table.values() for machine in sorted(it.hardware))
    return {machine: f" ({chr(96 + rank)})" if rank else "" for rank, (machine, _) in enumerate(used.most_common())}


def _legend(tables: Tables) -> str:
    machines = "; ".join(f"{mark.strip() or 'Hardware:'} {machine}" for machine, mark in _marks(tables).items())
    return f"One seed, unless a range and n are given: then the mean, with the least and the greatest. {machines}."


def _text(it: Measurements | None, marks: dict[str, str]) -> str:
    if it is None:
        return "–"
    spread = f" ({_number(min(it.values))}–{_number(max(it.values))}, n={len(it.values)})" if len(it.values) > 1 else ""
    return _number(fmean(it.values)) + spread + "".join(marks[machine] for machine in sorted(it.hardware))


def _number(value: float) -> str:
    return f"{value:z,.{3 if abs(value) < 2 else 1 if abs(value) < 100 else 0}f}"


def _latex(text: str) -> str:
    return "".join(LATEX_WORDS.get(letter, "\\" + letter if letter in "&%$#_{}" else letter) for letter in text)
