"""From recorded play to knowledge: sprites, then tracks, then evidence, then schemas."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from partwise.core.boards import Layouts
from partwise.core.schemas import Rules, Traits
from partwise.dynamics.schemas.chances import share_explained
from partwise.dynamics.schemas.evidence import Evidence
from partwise.dynamics.schemas.learning import Learner
from partwise.dynamics.schemas.situations import reach_at
from partwise.dynamics.schemas.tracks import Play, find_movers
from partwise.methods.schema.given import GivenEntities, sprites_of
from partwise.methods.schema.memory import Knowledge, Memory, Recording
from partwise.perception.sprite_tracks import Tracker
from partwise.perception.sprites import Sightings, Sprites

WATCHED_STEPS = 3000
"""Of each recording, to find its sprites."""


def tracker_for(sprites: Sprites, given_entities: bool) -> Any:
    return GivenEntities(sprites) if given_entities else Tracker(sprites)


def as_play(episode: dict[str, np.ndarray], sprites: Sprites) -> Play:
    tracker, given = tracker_for(sprites, "given" in episode), episode.get("given", [None] * len(episode["cells"]))
    return Play(list(map(tracker.see, episode["cells"], given, strict=True)), episode["actions"], episode["rewards"])


def evidence_under(known: Knowledge, play: Play) -> Evidence:
    return Evidence.of(play, known.layouts, reach_at(known.sprites.speed))


class Study:
    """Remembers its work on each recording, which stands until the sprites or the movers turn out to be others."""

    def __init__(self, memory: Memory, learner: Learner) -> None:
        self.memory, self.learner, self.sightings = memory, learner, Sightings()
        self.episodes, self.recordings = Recording(), 0
        self.sprites, self.plays = Sprites(), list[Play]()
        self.movers, self.evidence = list[Traits](), list[Evidence]()

    def learn(self, rng: np.random.Generator) -> None:
        """From all that the memory holds, and into it."""
        self._catch_up()
        earlier, evidence = self.memory.knowledge, Evidence.join(self.evidence)
        kept = earlier.rules.schemas if earlier.sprites.shapes == self.sprites.shapes else []
        schemas = self.learner.learn(evidence, kept, rng)
        rules, explained = Rules(schemas, self.movers), share_explained(schemas, evidence)
        actions = np.unique(np.concatenate([it["actions"] for it in self.episodes])).tolist()
        self.memory.know(Knowledge(self.sprites, rules, actions, len(evidence.rewards), explained))

    def _catch_up(self) -> None:
        for number in range(self.recordings, self.memory.recordings):
            self.episodes += (recording := self.memory.recording(number))
            self.sightings.watch(_some_steps(recording))
        self.recordings, given = self.memory.recordings, [it["given"] for it in self.episodes if "given" in it]
        if (sprites := sprites_of(given) if given else self.sightings.sprites()) != self.sprites:
            self.sprites, self.plays, self.evidence = sprites, [], []
        self.plays += [as_play(episode, sprites) for episode in self.episodes[len(self.plays) :]]
        if (movers := find_movers(self.plays)) != self.movers:
            self.movers, self.evidence = movers, []
        layouts, reach = Layouts(*sprites.masks, movers), reach_at(sprites.speed)
        self.evidence += [Evidence.of(play, layouts, reach) for play in self.plays[len(self.evidence) :]]


def _some_steps(recording: Recording) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    steps = [step for episode in recording for step in pairwise(episode["cells"])]
    return iter(steps[:: -(-len(steps) // WATCHED_STEPS)])
