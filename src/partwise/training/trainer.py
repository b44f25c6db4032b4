"""Take a model through its stages, keeping its run folder ready for a kill at any moment."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from torch import nn

from partwise.core.layers import device_of
from partwise.core.progress import progress, say
from partwise.training.devices import hardware, peak_memory_gb
from partwise.training.loop import Descent, finite_losses
from partwise.training.runs import Checkpoint, Run
from partwise.training.stages import FitStage, GradientStage, RoundsStage, Stage

CHECKPOINT_SECONDS = 5.0
RECORDS_PER_STAGE = 100
SHOWN = 3
"""Of a round's figures, beside its progress."""

Callback = Callable[[dict[str, Any]], Any]
"""Called with each record of metrics.jsonl."""


class Trainer:
    """`config["plan"]` gains a stage's number of steps or rounds when that stage first starts."""

    def __init__(self, model: nn.Module, run: Run, config: dict[str, Any], callback: Callback | None) -> None:
        self.model, self.run, self.config, self.callback = model, run, config, callback
        self.state = run.checkpoint() or Checkpoint(model.state_dict())
        model.load_state_dict(self.state.weights)
        self.origin = time.monotonic() - self.state.seconds

    @property
    def seconds(self) -> float:
        """Training time, over all the attempts that made progress."""
        return time.monotonic() - self.origin

    def train(self, stages: Sequence[Stage]) -> None:
        self.model.eval()
        for number, stage in enumerate(stages):
            total = 1 if isinstance(stage, FitStage) else self.config["plan"].get(stage.name, 0)
            if self.state.done.get(stage.name, -1) >= total:
                continue
            self._forget(stages[number + 1 :])
            started = self.seconds
            if isinstance(stage, FitStage):
                stage.fit()
                self._save(stage, 1)
            elif isinstance(stage, RoundsStage):
                with closing(stage):
                    self._repeat(stage, number, stages)
            else:
                self._descend(stage, number, stages)
            say(f"{stage.name}: done in {self.seconds - started:.1f} s")
        device = device_of(self.model)
        spent = {"seconds": self.seconds, "peak_memory_gb": peak_memory_gb(device), "hardware": hardware(device)}
        self.run.write_config(self.config | spent)
        self.run.finish(self.model.state_dict())

    def _forget(self, later: Sequence[Stage]) -> None:
        """Later stages were fitted to what is about to change, so they will be taken again."""
        for stage in later:
            if self.state.done.pop(stage.name, None) is not None:
                self.state.optimiser = {}
        self.run.rewind_metrics(self.state.done)

    def _descend(self, stage: GradientStage, number: int, stages: Sequence[Stage]) -> None:
        seed = [self.config["seed"], number]
        loss = stage.prepare(np.random.default_rng(seed)) if stage.steps else None
        if loss is None:
            if not stage.steps:  # a later command may give it some
                self._plan(stage, 0)
            return self._save(stage, 0)
        descent, first = Descent(stage, loss, seed), self.state.done.get(stage.name, 0)
        stage.part.train()
        if stage.name not in self.config["plan"]:
            self._plan(
                stage, descent.steps_within(self.allowance(stages, number)) if self.config["minutes"] else stage.steps
            )
        if first:
            descent.restore(self.state.optimiser)
        total, saved = self.config["plan"][stage.name], self.seconds
        with progress(stage.name, total, first) as update:
            for step in range(first + 1, total + 1):
                terms = descent.step(step - 1, total)
                due = self.seconds - saved > CHECKPOINT_SECONDS or step == total
                recorded = step % math.ceil(total / RECORDS_PER_STAGE) == 0 or step == total
                if not (due or recorded):
                    continue
                losses = finite_losses(f"{stage.name}, step {step}", terms)
                update(step, f"loss {sum(losses.values()):.4f}")
                if recorded:
                    self._record({"stage": stage.name, "step": step, "steps": total, "losses": losses})
                if due:
                    self._save(stage, step, descent)
                    saved = self.seconds
        stage.part.eval()

    def _repeat(self, stage: RoundsStage, number: int, stages: Sequence[Stage]) -> None:
        """With a budget in minutes, the time of the first round decides how many there are."""
        plan, done = self.config["plan"], self.state.done.get(stage.name, 0)
        if stage.name not in plan and not (self.config["minutes"] and stage.steps):
            self._plan(stage, stage.steps)
        with progress(stage.name, plan.get(stage.name, stage.steps), done) as update:
            while done < plan.get(stage.name, 1):
                started, allowed = self.seconds, self.allowance(stages, number) if self.config["minutes"] else 0
                figures, done = stage.round(np.random.default_rng([self.config["seed"], number, done])), done + 1
                if stage.name not in plan:
                    self._plan(stage, max(int(allowed / (self.seconds - started)), 1))
                self._record({"stage": stage.name, "step": done, "steps": plan[stage.name], "losses": figures})
                self._save(stage, done)
                update(done, ", ".join(f"{name} {value:.3f}" for name, value in list(figures.items())[:SHOWN]))
        self._save(stage, done)

    def allowance(self, stages: Sequence[Stage], number: int) -> float:
        """The seconds of the budget that fall to one stage. Sooner than leave it untrained, training runs over."""
        shares = [stage.share if isinstance(stage, FitStage) or stage.steps else 0 for stage in stages]
        budget = self.config["minutes"] * 60
        return shares[number] * max((budget - self.seconds) / sum(shares[number:]), 0.5 * budget / sum(shares))

    def _plan(self, stage: Stage, steps: int) -> None:
        self.config["plan"][stage.name] = steps
        self.run.write_config(self.config)

    def _record(self, record: dict[str, Any]) -> None:
        record["seconds"] = round(self.seconds, 2)
        self.run.log(record)
        if self.callback:
            self.callback(record)

    def _save(self, stage: Stage, step: int, descent: Descent | None = None) -> None:
        done = self.state.done | {stage.name: step}
        self.state = Checkpoint(self.model.state_dict(), done, descent.state() if descent else {}, self.seconds)
        self.run.write_checkpoint(self.state)
