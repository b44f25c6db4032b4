"""What a part or a method of your own is written with."""

from partwise.control.plans import Plan
from partwise.control.search import BeamSearch
from partwise.core.layers import mlp
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, DynamicsSpec, Motion, Outcome, Perception
from partwise.core.settings import setting
from partwise.dynamics.binding import ActionAttention
from partwise.methods.howm.model import HowmSettings
from partwise.methods.model import Method, Model, ObjectModel, WorldModel
from partwise.methods.signature import ContinuousActionSettings, DiscreteActionSettings, Signature
from partwise.perception.teacher import MotionTeacher
from partwise.training.stages import FitStage, GradientStage

__all__ = [
    "ActionAttention",
    "BeamSearch",
    "ContinuousActionSettings",
    "DiscreteActionSettings",
    "Dynamics",
    "DynamicsSpec",
    "FitStage",
    "GradientStage",
    "HowmSettings",
    "Method",
    "Model",
    "Motion",
    "MotionTeacher",
    "ObjectModel",
    "Objects",
    "Outcome",
    "Perception",
    "Plan",
    "Signature",
    "WorldModel",
    "mlp",
    "setting",
]
