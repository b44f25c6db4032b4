"""TISA: a safe policy that is learned by imagining with objects. TWM does the same with one latent for a frame."""

from partwise.methods.tisa.settings import OracleSettings, PublishedSettings, TisaSettings, TwmSettings

PRESETS = {
    "default": TisaSettings(),
    "oracle": OracleSettings(),
    "published": PublishedSettings(margin=0.0, slots=6, slot_steps=4000, slot_rate=2e-3),
}
TWM = {"default": TwmSettings(slot_steps=3000)}
