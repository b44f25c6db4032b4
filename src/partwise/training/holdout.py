"""Keeping whole episodes from training, so that a run can be judged on its own recording."""

from partwise.data.episodes import Episodes

SHARE, MOST_EPISODES, MOST_BYTES = 0.1, 100, 20_000_000


def hold_out(episodes: Episodes) -> tuple[Episodes, Episodes]:
    """The episodes to train on and those to keep back. The choice depends on their content alone."""
    kept: set[str] = set()
    size = 0
    for episode in sorted(episodes, key=lambda episode: episode.digest)[
        : min(int(SHARE * len(episodes)), MOST_EPISODES)
    ]:
        if (size := size + episode.frames.nbytes) > MOST_BYTES:
            break
        kept.add(episode.digest)
    training = episodes.like(episode for episode in episodes if episode.digest not in kept)
    if not training:  # copies of one episode
        return episodes, episodes[:0]
    return training, episodes.like({episode.digest: episode for episode in episodes if episode.digest in kept}.values())
