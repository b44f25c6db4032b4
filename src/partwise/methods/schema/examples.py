"""For each schema, a step of training in which it was right."""

from dataclasses import dataclass

import numpy as np

from partwise.core.scenes import IDENTITY
from partwise.core.schemas import Schema
from partwise.methods.schema.memory import Memory
from partwise.methods.schema.study import as_play, evidence_under


@dataclass(frozen=True)
class Example:
    before: np.ndarray
    after: np.ndarray
    """[H,W,3], a pixel to a cell."""
    thing: np.ndarray
    """[7]: the one that the schema is about, as it was before."""


def find_examples(memory: Memory) -> dict[Schema, Example]:
    known, colours, found = memory.knowledge, memory.palette.colours, dict[Schema, Example]()
    for episode in (it for number in reversed(range(memory.recordings)) for it in memory.recording(number)):
        if not (missing := [schema for schema in known.rules.schemas if schema not in found]):
            break
        evidence = evidence_under(known, play := as_play(episode, known.sprites))
        for schema in missing:
            rows = (evidence.cases["shape"] == schema.shape) & evidence.fires(schema.conditions)
            for case in evidence.cases[rows & evidence.judge(schema.effect)[0]][:1]:
                things, (before, after) = play.scenes[case["step"]].things, episode["cells"][case["step"] :][:2]
                found[schema] = Example(
                    colours[before], colours[after], things[things[:, IDENTITY] == case["identity"]][0]
                )
    return found
