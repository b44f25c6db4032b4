"""NCS (Chang et al., ICLR 2023): entities, a graph over their states, and control by constraint satisfaction."""

from dataclasses import fields
from typing import Any

from partwise.control.solver import Remedies
from partwise.methods.ncs.model import NcsSettings

_NO_REMEDIES: dict[str, Any] = {field.name: False for field in fields(Remedies)}

PRESETS = {
    "default": NcsSettings(),
    "published": NcsSettings(nodes=45, clean_graph=False, **_NO_REMEDIES),
    # The paper's two baselines that share its model.
    "mpc": NcsSettings(planner="mpc"),
    "monolithic": NcsSettings(planner="monolithic", nodes=16),
}
