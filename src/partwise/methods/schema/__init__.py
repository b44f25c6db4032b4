"""Schema Networks: learn a game's rules as readable schemas, and plan with them."""

from partwise.methods.schema.settings import OracleSettings, SchemaSettings

PRESETS = {
    "default": SchemaSettings(),
    "oracle": OracleSettings(),
    "clamping": SchemaSettings(planner="clamping"),
    "published": SchemaSettings(exact=True, planner="earliest", opening=0.0),
}
