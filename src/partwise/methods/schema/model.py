"""Schema Networks: find the sprites, learn schemas, practise with them, and learn again."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from partwise.control.expectation import Tastes
from partwise.control.most_reward import MostReward
from partwise.control.player import GamePlayer, Planner
from partwise.control.reachability import Reach
from partwise.core.errors import DataError, RunError, unknown
from partwise.core.objects import Objects
from partwise.core.scenes import Scene
from partwise.core.schemas import REWARD
from partwise.core.settings import configure
from partwise.data.episodes import Episodes
from partwise.data.frames import as_array, as_clips, has_channels
from partwise.dynamics.schemas.chances import SUITS, share_explained
from partwise.dynamics.schemas.evidence import Evidence
from partwise.dynamics.schemas.learning import Learner
from partwise.dynamics.schemas.rollouts import roll_out
from partwise.dynamics.schemas.situations import Simulator
from partwise.methods.model import Model
from partwise.methods.schema.agent import SchemaAgent
from partwise.methods.schema.given import given_in
from partwise.methods.schema.memory import Knowledge, Memory, as_recording
from partwise.methods.schema.objects import as_objects, in_view
from partwise.methods.schema.sentences import Wording
from partwise.methods.schema.study import Study, as_play, evidence_under, tracker_for
from partwise.methods.signature import Signature
from partwise.perception.palette import Palette
from partwise.training.stages import FitStage, RoundsStage, Stage
from partwise.worlds.games import play_game

EXPLORER = Tastes(discount=0.98, caution=0.5, doubt=1.0)
"""Practice seeks out what the schemas are unsure of."""

PLANNER_SETTINGS = ("planner", "search", "discount", "caution", "opening")
UNFORESEEN, ROUNDS_OF_GRACE = "changes not foreseen", 2
RANDOM_ACTIONS, EXPLORING_WORK, PALETTE_STEPS = 0.05, 30, 64


class SchemaModel(Model):
    plays = True

    def __init__(self, signature: Signature, settings: Any) -> None:
        super().__init__(signature)
        self.settings, self.memory = settings, Memory()

    @property
    def knowledge(self) -> Knowledge:
        return self.memory.knowledge

    @property
    def wording(self) -> Wording:
        return Wording(self.knowledge.sprites, self.memory.palette)

    def stages(self, episodes: Episodes) -> list[Stage]:
        self._study = Study(self.memory, Learner(self.settings.most_schemas, self.settings.exact))
        return [FitStage("schemas", partial(self._begin, episodes))]

    def practice(self, open_world: Callable[[], Any]) -> list[Stage]:
        rounds = math.ceil(self.settings.practice_steps / self.settings.round_length)
        return [RoundsStage("practice", partial(self._practise, open_world), rounds)]

    def rules(self) -> list[str]:
        """Every schema as a sentence."""
        return list(map(self.wording.sentence, self.knowledge.rules.schemas))

    def facts(self) -> dict[str, str]:
        known = self.knowledge
        share = "nothing changed" if known.explained is None else f"they explain {known.explained:.1%} of the changes"
        facts = {"schemas": f"{len(known.rules.schemas)} from {known.steps:,} steps in all; {share}"}
        return facts | ({"verdict": warning} if (warning := self.warning()) else {})

    def warning(self) -> str | None:
        return self.verdict(self.knowledge.explained)

    def verdict(self, explained: float | None) -> str | None:
        """A plain statement, if so small a share of the changes is explained, or no reward is."""
        if explained is None:
            return "Schemas do not suit this data: nothing changes in it."
        if explained < SUITS:
            return (
                f"Schemas do not suit this data: they explain {explained:.0%} of its changes. They need sprites in "
                "flat colours that follow a few local rules, with no hidden state."
            )
        if not any(it.effect.kind == REWARD and 2 * it.right > it.fired for it in self.knowledge.rules.schemas):
            return "No cause of reward was found in training, so the agent has nothing to play for."
        return None

    def explained(self, episodes: Episodes) -> float | None:
        """The share of the changes in the episodes whose direction the schemas foresee."""
        if not isinstance(episodes, Episodes):
            raise DataError("`explained` takes episodes; read a file with `load_episodes` first")
        share = self._explained(episodes)
        if (share or 0) < SUITS:
            self._require_scale(episodes)
        return share

    def _explained(self, episodes: Episodes) -> float | None:
        known, recording = self.knowledge, as_recording(episodes, self.memory.palette, self.settings.given_entities)
        evidence = Evidence.join([evidence_under(known, as_play(episode, known.sprites)) for episode in recording])
        return share_explained(known.rules.schemas, evidence)

    def perceive(self, frames: Any, masks: bool = False) -> Objects:
        """frames [B,H,W,3] -> Objects [B,K], found from pixels. One frame shows no velocity."""
        palette, sprites = self.memory.palette, self.knowledge.sprites
        cells = palette.cells(self._frames(frames))
        return as_objects([in_view(sprites, it) for it in cells], sprites, palette, cells.shape[1:] if masks else None)

    def predict(self, frames: Any, actions: Any, past_actions: Any = None) -> Objects:
        """frames [B,C,H,W,3] or [B,H,W,3], actions [B,T] -> Objects [B,T,K]: the likeliest scene after each action.

        It takes two frames to see a velocity. Slot k is slot k of `perceive` on the last frame.
        """
        frames, palette, sprites = as_array(frames, "frames"), self.memory.palette, self.knowledge.sprites
        is_context = frames.ndim == 5 or (frames.ndim == 4 and not has_channels(frames.shape))
        clips = as_clips(frames) if is_context else list(self._frames(frames)[:, None])
        simulator, futures = self.simulator(), []
        taken, seen = self._actions(actions, len(clips)).numpy(), self.knowledge.actions
        for clip, steps in zip(clips, np.where(np.isin(taken, seen), np.searchsorted(seen, taken), -1), strict=True):
            tracker = tracker_for(sprites, given_entities=False)
            scene = [tracker.see(cells) for cells in palette.cells(clip)][-1]
            shown = in_view(sprites, palette.cells(clip[-1:])[0], scene)
            futures.append(as_objects(roll_out(simulator.game(scene), shown, steps), sprites, palette))
        return Objects.stack(futures)

    def simulator(self) -> Simulator:
        known = self.knowledge
        return Simulator(known.rules, known.layouts, known.sprites.speed, known.actions)

    def agent(self, seed: int = 0, **changes: Any) -> SchemaAgent:
        """`changes` are settings of the planner, such as `search`."""
        for name in set(changes) - set(PLANNER_SETTINGS):
            raise unknown("setting of the planner", name, PLANNER_SETTINGS)
        settings = configure(self.settings, changes)
        return self._agent(settings.make_planner(), settings.search, settings.opening, np.random.default_rng(seed))

    def eyes(self) -> Callable[..., Scene]:
        """Takes each frame of one episode in turn, with the world's truth for the oracle preset."""
        palette, oracle = self.memory.palette, self.settings.given_entities
        tracker = tracker_for(self.knowledge.sprites, oracle)

        def see(frame: Any, truth: Mapping[str, Any] | None = None) -> Scene:
            return tracker.see(
                palette.cells(self.as_batch(frame))[0], given_in(truth, palette.pitch) if oracle else None
            )

        return see

    def _agent(self, planner: Planner, work: int, opening: float, rng: np.random.Generator) -> SchemaAgent:
        player = GamePlayer(partial(self.simulator().situation, opening=opening), planner, work, rng)
        return SchemaAgent(self.eyes(), player, self.knowledge.actions)

    def require_view(self, frame_size: tuple[int, int]) -> None:
        """Schemas are local, so they hold on a field of any size."""

    def _learn_from(self, episodes: Episodes, rng: np.random.Generator) -> None:
        palette = self.memory.palette if self.memory.recordings else _palette_of(episodes)
        self.memory.record(as_recording(episodes, palette, self.settings.given_entities), palette)
        self._study.learn(rng)

    def _begin(self, episodes: Episodes) -> None:
        if self.memory.recordings:
            self._require_like_parent()
            self._require_scale(episodes)
        self._learn_from(episodes, np.random.default_rng(0))

    def _require_scale(self, episodes: Episodes) -> None:
        if (pitch := _palette_of(episodes).pitch) != (learned := self.memory.palette.pitch):
            raise DataError(
                f"a cell's side was {learned} px in training and is {pitch} px here; give frames at the same scale"
            )

    def _require_like_parent(self) -> None:
        first = self.memory.recording(0)
        if ("given" in first[0]) != self.settings.given_entities:
            raise RunError("a run can only learn further from one that has the same entities; use the same preset")
        if max(episode["actions"].max() for episode in first) >= self.signature.layout.count:
            raise DataError("the parent run knows more actions than this game has; train without `init`")

    def _practise(self, open_world: Callable[[], Any], rng: np.random.Generator) -> dict[str, float]:
        """Play a round and learn from it. Returns how the schemas did on it beforehand."""
        if self.memory.recordings > ROUNDS_OF_GRACE and (share := self.knowledge.explained or 0) < SUITS:
            return {UNFORESEEN: 1 - share}  # more play would only take time
        games, left = [], self.settings.round_length
        with closing(open_world()) as env:
            while left:
                agent = self._agent(MostReward(EXPLORER, Reach()), EXPLORING_WORK, 0.0, rng)
                explore = partial(self._explore, agent, rng)
                games.append(play_game(env, explore, int(rng.integers(2**29)), left))
                left -= len(games[-1])
        unexplained = 1 - (self._explained(Episodes(games)) or 0)
        self._learn_from(Episodes(games), rng)
        return {UNFORESEEN: unexplained}

    def _explore(self, agent: SchemaAgent, rng: np.random.Generator, frame: np.ndarray, info: Mapping[str, Any]) -> int:
        planned = agent.act(frame, truth=info.get("truth"))
        return agent.actions[rng.integers(len(agent.actions))] if rng.random() < RANDOM_ACTIONS else planned


def _palette_of(episodes: Episodes) -> Palette:
    steps = [(it.frames, step) for it in episodes for step in range(len(it))]
    return Palette.of([frames[step : step + 2] for frames, step in steps[:: len(steps) // PALETTE_STEPS + 1]])
