"""The method registry, `train` and `load`."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from partwise.core.errors import RunError, SettingsError, unknown
from partwise.core.files import PathLike
from partwise.core.plugins import is_plugin, resolve
from partwise.core.progress import say
from partwise.core.settings import configure, require_number
from partwise.core.version import VERSION
from partwise.data.episodes import Episodes
from partwise.data.load import load_episodes
from partwise.methods import bc, cswm, flat, howm, iql, kinet, ncs, schema, tisa
from partwise.methods.model import Model
from partwise.methods.signature import Signature
from partwise.training.devices import pick_device
from partwise.training.holdout import hold_out
from partwise.training.resume import continued
from partwise.training.runs import Checkpoint, Run
from partwise.training.stages import GradientStage, Stage
from partwise.training.trainer import Callback, Trainer
from partwise.worlds.collect import EPISODES, STEPS, collect
from partwise.worlds.make import World, make_visual_world, names_a_world

METHODS: dict[str, Mapping[str, Any]] = {
    "howm": howm.PRESETS,
    "cswm": cswm.PRESETS,
    "ncs": ncs.PRESETS,
    "kinet": kinet.PRESETS,
    "schema": schema.PRESETS,
    "tisa": tisa.PRESETS,
    "twm": tisa.TWM,
    "forw": flat.FORW,
    "forw-inv": flat.FORW_INV,
    "cfm": flat.CFM,
    "bc": bc.PRESETS,
    "iql": iql.PRESETS,
}
"""Each method's presets, which are its settings."""

Source = Episodes | PathLike | World


def preset_of(method: str, preset: str = "default") -> Any:
    """The settings of a method of ours, or of the user's own: a settings class, or a mapping of presets."""
    found = resolve("method", method, METHODS)
    if not (isinstance(found, Mapping) or is_dataclass(found)):
        raise SettingsError(f"{method} is not a method: name a dataclass of settings, or a mapping of presets to such")
    presets = found if isinstance(found, Mapping) else {"default": found() if callable(found) else found}
    if preset not in presets:
        raise unknown(f"{method} preset", preset, presets)
    return presets[preset]


def train(
    method: str,
    data: Source,
    out: PathLike,
    *,
    seed: int = 0,
    preset: str = "default",
    minutes: float | None = None,
    device: str = "cpu",
    init: PathLike | None = None,
    callback: Callback | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    **changes: Any,
) -> Model:
    """Train `method` on episodes, a recording's path or a world, in the run folder `out`.

    The same call resumes a run that was killed, and a larger budget extends it. `changes` are the method's settings.
    `minutes` replaces their numbers of steps by as many as fit. `init` names a run whose weights to start from.
    """
    settings, run, where = configure(preset_of(method, preset), changes), Run(out), pick_device(device)
    seed = require_number("seed", seed, least=0)
    minutes = None if minutes is None else require_number("minutes", minutes, float, least=0.001)
    if names_a_world(data):
        env_kwargs = {**(env_kwargs or {}), **getattr(settings, "world_kwargs", {})}
        size = getattr(settings, "collects", EPISODES), getattr(settings, "collects_steps", STEPS)
        episodes = collect(data, *size, seed, env_kwargs)
    else:
        episodes = as_episodes(data, env_kwargs)
    training, held_out = hold_out(episodes)
    training = training if "oracle" in preset else training.without_truth()
    signature = settings.signature(training)

    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed % 2**63)
        model = settings.build(signature).to(where)
        stages = model.stages(training)
        if names_a_world(data):
            stages += model.practice(partial(make_visual_world, data, env_kwargs))
        config = {
            "version": VERSION,
            "method": method,
            "preset": preset,
            "settings": asdict(settings),
            "seed": seed,
            "minutes": minutes,
            "init": None if init is None else str(Path(init).resolve()),
            "plan": {},
            "signature": signature.to_json(),
            "data": _describe(data, episodes, training, getattr(settings, "reads", ())),
        }
        if names_a_world(data) and getattr(settings, "online", False):
            config["data"]["fingerprint"] = _world_identity(data, env_kwargs, signature)
        with run.writing():
            if (opened := _open(run, json.loads(json.dumps(config, default=str)), model, stages)) is not None:
                say(f"training {method} on {len(training)} episodes, {len(held_out)} held out; {signature.actions}")
                if held_out and not run.held_out_folder.exists():
                    held_out.save(run.held_out_folder)
                Trainer(model, run, opened, callback).train(stages)
    model.run = run
    if warning := model.warning():
        say(warning)
    return model.eval()


def load(run: PathLike, *, device: str = "cpu", allow: Collection[str] = (), unfinished: bool = False) -> Model:
    """The model of a run folder.

    A run that names the user's own code, as `my_package:MyPart`, imports it only if `allow` names it too.
    With `unfinished`, a run that is still training gives its latest checkpoint.
    """
    folder, allow = Run(run), [allow] if isinstance(allow, str) else allow
    config = folder.config()
    for name in (config["method"], *config["settings"].values()):
        if is_plugin(name) and name not in allow:
            raise RunError(f"{folder.folder} needs the code {name!r}; if you trust it, name it with --allow (`allow=`)")
    settings = configure(preset_of(config["method"], config["preset"]), config["settings"])
    with torch.random.fork_rng(devices=[]):
        model = settings.build(Signature.from_json(config["signature"]))
    try:
        model.load_state_dict(folder.weights(unfinished))
    except RuntimeError as error:
        raise RunError(f"the weights in {folder.folder} do not fit its settings; was either changed?") from error
    model.run = folder
    return model.to(pick_device(device)).eval()


def as_episodes(data: Source, env_kwargs: Mapping[str, Any] | None = None) -> Episodes:
    """A source that is not a world."""
    if env_kwargs:
        raise SettingsError("arguments for a world were given with a recording; leave them out")
    if not isinstance(data, Episodes | str | Path):
        raise SettingsError(f"cannot read episodes from a {type(data).__name__}; wrap arrays with Episodes.from_arrays")
    return data if isinstance(data, Episodes) else load_episodes(data)


def _describe(data: Source, episodes: Episodes, training: Episodes, reads: Sequence[str]) -> dict[str, Any]:
    return {
        "name": Path(data).name if isinstance(data, str | Path) and not names_a_world(data) else episodes.env_id,
        "fingerprint": episodes.fingerprint_with(reads),
        "env_id": episodes.env_id,
        "env_kwargs": dict(episodes.env_kwargs),
        "steps": training.steps,
        "trained_on": " ".join(episode.digest for episode in training),
    }


def _world_identity(world: World, env_kwargs: Mapping[str, Any] | None, signature: Signature) -> str:
    """A method that mostly learns from its own play must resume in a world that never replays an episode exactly."""
    name = world if isinstance(world, str) else getattr(getattr(world, "func", world), "__name__", "")
    described = json.dumps([name, env_kwargs, signature.to_json()], sort_keys=True, default=str)
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _open(run: Run, config: dict[str, Any], model: Model, stages: list[Stage]) -> dict[str, Any] | None:
    """Start, resume or extend the run. Returns the config to train by, or None if the model is loaded and done."""
    if run.exists:
        stored, config = run.config(), continued(run, config, stages)
        if run.finished:
            model.load_state_dict(run.weights())
            if config["plan"] == stored["plan"]:
                say(f"{run.folder} is already trained")
                return None
            done = {stage.name: stored["plan"].get(stage.name, 1) for stage in stages}
            run.write_checkpoint(Checkpoint(model.state_dict() | run.experience(), done, seconds=stored["seconds"]))
        say(f"continuing {run.folder}")
    if not run.checkpoint_file.exists():
        _require_trained(stages, inherited := _inherit(model, config) if config["init"] else {})
        if inherited:
            say(f"starting from the parent run's {', '.join(inherited)}")
    run.write_config(config)
    return config


def _inherit(model: Model, config: dict[str, Any]) -> dict[str, torch.nn.Module]:
    """Take over each part of the parent run that fits this model whole. Its training data then counts as ours."""
    parent, data = Run(config["init"]), config["data"]
    data["trained_on"] = " ".join(
        dict.fromkeys(f"{data['trained_on']} {parent.config()['data']['trained_on']}".split())
    )
    weights, taken = parent.weights(), {}
    for name, part in model.named_children():
        theirs = {key.removeprefix(f"{name}."): value for key, value in weights.items() if key.startswith(f"{name}.")}
        fits = {k: v.shape for k, v in theirs.items()} == {k: v.shape for k, v in part.state_dict().items()}
        if theirs and (fits or getattr(part, "carries_over", False)):
            part.load_state_dict(theirs)
            taken[name] = part
    if not taken:
        raise RunError(f"no part of {parent.folder} fits this model; `init` needs a run of the same method")
    return taken


def _require_trained(stages: list[Stage], inherited: Mapping[str, torch.nn.Module]) -> None:
    trained = {parameter for part in inherited.values() for parameter in part.parameters()}
    for stage in (stage for stage in stages if isinstance(stage, GradientStage) and not stage.steps):
        if not (trained and trained >= {*stage.part.parameters()}):
            raise SettingsError(
                f"with 0 steps the {stage.name} would stay untrained; give steps, or an `init` that fits"
            )
