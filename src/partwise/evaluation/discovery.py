"""Score the objects that a model finds against true masks."""

import numpy as np

from partwise.data.episodes import Episodes
from partwise.evaluation import segmentation
from partwise.evaluation.figures import Figures
from partwise.evaluation.truth import true_series
from partwise.methods.model import ObjectModel
from partwise.perception.tracking import track

CLIPS, CLIP_FRAMES = 200, 4
METRICS = {"fg_ari": segmentation.foreground_ari, "miou": segmentation.mean_iou, "mbo": segmentation.mean_best_overlap}


def score_discovery(model: ObjectModel, episodes: Episodes) -> Figures:
    """Means over the first frames of the first episodes. Empty without true masks."""
    episodes = episodes[:CLIPS]
    if (true_masks := true_series(episodes, "masks")) is None:
        return {}
    scores: dict[str, list[float]] = {name: [] for name in METRICS}
    counts = np.zeros(3)
    for episode, masks in zip(episodes, true_masks, strict=True):
        frames = episode.frames[:CLIP_FRAMES]
        objects = track(model.perceive(frames, masks=True), [len(frames)])
        assert objects.masks is not None
        true, found = segmentation.labels_of(masks[:CLIP_FRAMES]), segmentation.labels_of(objects.masks.numpy())
        counts += segmentation.identity_switches(true, found)
        for name, metric in METRICS.items():
            scores[name] += [score for score in map(metric, true, found, strict=True) if score is not None]
    switches, matched, sightings = counts.tolist()
    if not sightings:
        return {}
    means = {name: float(np.mean(values)) for name, values in scores.items()}
    means |= {"identity_switches": switches / max(matched, 1), "matched": matched / sightings}
    return {name: {"model": value} for name, value in means.items()}
