"""What a report and `inspect` show of a model with rules."""

from typing import Any

from PIL import Image

from partwise.dynamics.schemas.situations import reach_at
from partwise.evaluation.sources import Trial
from partwise.methods.schema.examples import find_examples
from partwise.methods.schema.sentences import TOPICS, on_colour, topic_of
from partwise.report import pictures
from partwise.report.exhibits import Exhibit, objects
from partwise.report.game_pictures import games
from partwise.report.schema_pictures import reachable_set, schema_picture

SCHEMAS_A_ROW = 4
LEGEND = (
    "Each picture is a step from training, before and after. Magenta outlines the thing, and cyan the places that the "
    "conditions look at. “1,2 → 2,2 8%” says that a move of 1 along x and 2 along y was one of 2 and 2 in 8% of cases."
)

Illustrated = dict[str, list[tuple[str, Image.Image]]]
"""By topic, each schema's numbered sentence and its picture."""


def illustrated(model: Any) -> Illustrated:
    known, wording, examples = model.knowledge, model.wording, find_examples(model.memory)
    topics, reach = Illustrated(), reach_at(known.sprites.speed)
    for number, schema in enumerate(sorted(known.rules.schemas, key=lambda it: TOPICS.index(topic_of(it))), start=1):
        picture = schema_picture(schema, examples[schema], known.sprites.masks[1][schema.shape].tolist(), reach)
        topics.setdefault(topic_of(schema), []).append((f"{number}. {wording.sentence(schema)}", picture))
    return topics


def rules_text(topics: Illustrated, model: Any) -> str:
    blocks = ["\n".join([topic, *(sentence for sentence, _ in rules)]) for topic, rules in topics.items()]
    return "\n\n".join([*blocks, on_colour(model.knowledge.rules.schemas)])


def rules_sheet(topics: Illustrated, model: Any, trial: Trial | None) -> Image.Image:
    """The schemas' pictures by number, above the reachable set."""
    tiles = [
        pictures.captioned(picture, sentence.partition(".")[0]) for it in topics.values() for sentence, picture in it
    ]
    rows = [tiles[start : start + SCHEMAS_A_ROW] for start in range(0, len(tiles), SCHEMAS_A_ROW)]
    parts = [pictures.sheet(rows), *([pictures.captioned(_reach(model, trial)[0], "within reach")] if trial else [])]
    whole = Image.new("RGB", (max(it.width for it in parts), sum(it.height for it in parts)), "white")
    for number, part in enumerate(parts):
        whole.paste(part, (0, number * parts[0].height))
    return whole


def exhibits_of(model: Any, trial: Trial) -> list[Exhibit]:
    if not model.knowledge.rules.schemas:
        return [objects(model, trial)]
    shown = [objects(model, trial), Exhibit("The schemas", f"{on_colour(model.knowledge.rules.schemas)} {LEGEND}", [])]
    for topic, rules in illustrated(model).items():
        shown.append(Exhibit(topic, "", [pictures.as_png(it) for _, it in rules], [sentence for sentence, _ in rules]))
    picture, steps = _reach(model, trial)
    caption = f"Where a short forward pass finds that things can get to: from yellow, now, to blue, {steps} steps on."
    shown.append(Exhibit("Within reach", caption, [pictures.as_png(picture)]))
    return shown + ([games(model, trial)] if trial.world is not None and model.run.finished else [])


def _reach(model: Any, trial: Trial) -> tuple[Image.Image, int]:
    episode, see = trial.episodes[0], model.eyes()
    for step, frame in enumerate(episode.frames[:2]):
        scene = see(frame, {name: values[step] for name, values in episode.truth.items()})
    return reachable_set(model, frame, scene)
