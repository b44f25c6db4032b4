"""Whether a training command may continue the run that its folder already holds, and with what plan."""

from collections.abc import Mapping, Sequence
from typing import Any

from partwise.core.errors import RunError
from partwise.training.runs import Run
from partwise.training.stages import FitStage, RoundsStage, Stage


def continued(run: Run, asked: Mapping[str, Any], stages: Sequence[Stage]) -> dict[str, Any]:
    """The stored config with the budget that is now `asked` for. Any other difference is refused."""
    stored = run.config()
    by_steps = asked["minutes"] is None
    before, now = _identity(stored, by_steps), _identity(asked, by_steps)
    for name, value in now.items():
        if before.get(name) != value:
            raise RunError(
                f"{run.folder} holds a run with {name} {before.get(name)}, not {value}; choose another --out"
            )

    plan = dict(stored["plan"])
    if by_steps:
        plan |= {stage.name: stage.steps for stage in stages if not isinstance(stage, FitStage) and stage.name in plan}
    else:
        spent = stored["minutes"] or (stored["seconds"] / 60 if run.finished else float("inf"))
        # Once play has begun it gets all the time. To extend an earlier stage would be to play every round again.
        growing = [stages[-1].name] if isinstance(stages[-1], RoundsStage) and stages[-1].name in plan else plan
        plan |= {name: int(plan[name] * (asked["minutes"] / spent)) for name in growing}
    if any(steps < stored["plan"][name] for name, steps in plan.items()):
        raise RunError(f"{run.folder} holds a larger budget, which cannot shrink; repeat it, or choose another --out")
    return stored | {"settings": asked["settings"], "minutes": asked["minutes"], "plan": plan}


def _identity(config: Mapping[str, Any], steps_may_grow: bool) -> dict[str, Any]:
    settings = {
        key: value for key, value in config["settings"].items() if not (steps_may_grow and key.endswith("steps"))
    }
    named = {name: config[name] for name in ("method", "preset", "seed", "init")}
    return named | {"data": config["data"]["fingerprint"]} | settings
