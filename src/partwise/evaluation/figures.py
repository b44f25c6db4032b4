"""The form that scores take, and what each one is called."""

Figure = dict[str, float | None]
"""One score for the "model" and, where they apply, for the BASELINES. None: there was nothing to measure."""

Figures = dict[str, Figure]
"""By name. A name such as "exact@5" ends in the number of steps predicted."""

BASELINES = ("nothing_moves", "standing_still", "random_play")

TITLES = {
    "score": "score",
    "score_spread": "its standard deviation",
    "cost": "cost",
    "cost_spread": "its standard deviation",
    "penalties": "negative rewards a game",
    "explained": "share of changes explained",
    "frames_a_second": "frames a second",
    "exact": "exact",
    "moved_error_share": "error of moved objects over nothing moves",
    "moved_error": "error of moved objects (px)",
    "hits": "Hits@1",
    "mrr": "MRR",
    "scene_hits": "Hits@1 within a scene",
    "scene_mrr": "MRR within a scene",
    "position_error": "position error (px)",
    "exact_gap": "train minus test: exact",
    "mrr_gap": "train minus test: MRR",
    "equivariance_error": "equivariance error",
    "outcome_mrr": "MRR among one move's outcomes",
    "fg_ari": "FG-ARI",
    "miou": "mIoU",
    "mbo": "mBO",
    "identity_switches": "identity switches per sighting",
    "matched": "share of objects matched",
    "keypoints_on_objects": "keypoints on objects",
    "objects_with_a_keypoint": "objects with a keypoint",
    "fractional_success": "fractional success",
    "fractional_success_error": "its standard error",
    "goals_reached": "goals reached",
    "unstable": "episodes ended by an unstable simulation",
    "plan_length": "plan length over the shortest",
    "step_seconds": "seconds a step",
    "slowest_step_seconds": "seconds for the slowest step",
}


def title(name: str) -> str:
    kind, _, steps = name.partition("@")
    return TITLES[kind] + (f", {steps} step{'s' * (steps != '1')}" if steps else "")


def in_order(figures: Figures) -> Figures:
    """The headline first, and each kind by its number of steps."""

    def place(name: str) -> tuple[int, int]:
        kind, _, steps = name.partition("@")
        return list(TITLES).index(kind), int(steps or 0)

    return {name: figures[name] for name in sorted(figures, key=place)}
