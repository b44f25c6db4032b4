"""Keeping whole episodes from training, so that a run can be judged on its own recording."""

from collections import Counter

from partwise.data.episodes import Episode, Episodes

SHARE, MOST_EPISODES, MOST_BYTES = 0.1, 100, 20_000_000


def hold_out(episodes: Episodes) -> tuple[Episodes, Episodes]:
    """The episodes to train on and those to keep back. The choice depends on their content alone."""
    distinct = {episode.digest: episode for episode in episodes}
    left = Counter(action for episode in distinct.values() for action in _discrete_actions(episode))
    wanted, kept, size = min(int(SHARE * len(distinct)), MOST_EPISODES), set[str](), 0
    for digest in sorted(distinct):
        episode = distinct[digest]
        if len(kept) == wanted or (kept and size + episode.frames.nbytes > MOST_BYTES):
            break
        # Training keeps an example of every action, or the model could not be scored on it.
        if all(left[action] > 1 for action in _discrete_actions(episode)):
            left.subtract(_discrete_actions(episode))
            kept.add(digest)
            size += episode.frames.nbytes
    training = episodes.like(episode for episode in episodes if episode.digest not in kept)
    return training, episodes.like(episode for digest, episode in distinct.items() if digest in kept)


def _discrete_actions(episode: Episode) -> set[int]:
    return set(episode.arrays()["actions"].tolist()) if episode.has_discrete_actions else set()
