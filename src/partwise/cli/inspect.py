"""Say what a recording or a run holds, and write a contact sheet: of its frames, its objects or its rules."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image

from partwise.api import load
from partwise.cli.arguments import Parser, add_allow
from partwise.core.errors import DataError
from partwise.core.files import require_replaceable, write_bytes
from partwise.data.episodes import Episodes
from partwise.data.load import load_episodes
from partwise.evaluation.sources import choose_trial
from partwise.methods.model import Model
from partwise.report import pictures
from partwise.report.exhibits import EXAMPLES, objects_sheet
from partwise.report.schema_exhibits import illustrated, rules_sheet, rules_text
from partwise.report.tables import aligned, episode_facts, run_facts
from partwise.training.runs import Run

SHEET_EPISODES, SHEET_FRAMES = 5, 7


def declare(parser: Parser) -> None:
    parser.add_argument("path", metavar="DATA|RUN", type=Path)
    meaning = "the sheet (default: RUN/sheet.png, or DATA's name with -sheet.png in the current folder)"
    parser.add_argument("--out", metavar="SHEET.png", help=meaning)
    add_allow(parser)


def run(args: Namespace) -> None:
    rules = ""
    if (folder := Run(args.path)).exists:
        facts, out = run_facts(folder), require_replaceable(args.out or args.path / "sheet.png", ".png")
        model = load(folder.folder, allow=args.allow) if folder.finished else None
        sheet, rules = _run_sheet(model) if model else (None, "")
        facts |= model.facts() if model else {}
    else:
        episodes = load_episodes(args.path)
        facts, out = (
            episode_facts(episodes),
            require_replaceable(args.out or f"{args.path.resolve().stem}-sheet.png", ".png"),
        )
        sheet = _frames_sheet(episodes)
    if sheet is not None:
        write_bytes(out, pictures.as_png(sheet))
        facts["contact sheet"] = str(out)
    print(*filter(None, [aligned(list(facts.items()), numbers=False), rules]), sep="\n\n")


def _run_sheet(model: Model) -> tuple[Image.Image | None, str]:
    """And its rules, if it has any."""
    try:
        trial = choose_trial(model.run, None, None, EXAMPLES, SHEET_FRAMES, seed=0)
    except DataError:  # it has no episodes of its own to show
        trial = None
    if model.can("rules") and (topics := illustrated(model)):
        return rules_sheet(topics, model, trial), rules_text(topics, model)
    if trial is None:
        return None, ""
    return objects_sheet(model, trial.episodes) if model.can("perceive") else _frames_sheet(trial.episodes), ""


def _frames_sheet(episodes: Episodes) -> Image.Image:
    rows = []
    for number in np.unique(np.linspace(0, len(episodes) - 1, SHEET_EPISODES, dtype=int)):
        episode = episodes[number]
        whole = episode.actions is not None and episode.actions.ndim == 1
        after = [f"action {episode.actions[step]:g}" if whole else f"step {step + 1}" for step in range(len(episode))]
        rows.append(
            list(map(pictures.enlarged, episode.frames[:SHEET_FRAMES], [f"episode {number}", *after], strict=False))
        )
    return pictures.sheet(rows)
