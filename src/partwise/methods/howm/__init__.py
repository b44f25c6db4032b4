"""HOWM (Zhao et al., ICML 2022): slots, actions bound to them by attention, and an equivariant transition."""

from partwise.methods.howm.model import HowmSettings
from partwise.methods.howm.published import PublishedSettings

PRESETS = {
    "default": HowmSettings(),
    "published": PublishedSettings(),
    # The three components that the paper shows to be necessary, each broken in turn.
    "no-slots": HowmSettings(perception="tiles"),
    "no-binding": HowmSettings(dynamics="unbound-gnn"),
    "no-equivariance": HowmSettings(dynamics="flat"),
}
