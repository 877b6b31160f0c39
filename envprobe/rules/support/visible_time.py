"""Tells whether an agent can see the end of a fixed horizon coming."""

from __future__ import annotations

import numpy as np

from envprobe.rules.support.episode_log import EpisodeLog

_FEWEST_EPISODES = 3
_EARLY_SHARE = 0.9  # from this share of the horizon on, a coarse clock may read as at the end
_RARELY = 0.01
_TOLERANCE = 1e-6  # relative


def shows_time(log: EpisodeLog, length: int) -> bool | None:
    """True if the observation before step `length` differs from early ones. None: unknown."""
    episodes = [rows[:length] for rows in log.observations if len(rows) >= length]
    episodes = [rows for rows in episodes if rows.shape == episodes[0].shape]
    if len(episodes) < _FEWEST_EPISODES or length < 2 or not episodes[0].size:
        return None
    features = _with_sums(np.nan_to_num(np.array(episodes, float)))  # by episode, step and feature
    last = features[:, -1]
    early = features[:, : max(int(_EARLY_SHARE * (length - 1)), 1)]
    is_like_last = _within_range_of(early, last)
    one_feature_tells = is_like_last.mean((0, 1)).min() < _RARELY
    if one_feature_tells or _ends_in_states_of_its_own(early, last):
        return True
    # A sine and a cosine, or the digits of a number, tell the time only together.
    first_half = is_like_last[0, : max(length // 2, 1)]
    return not first_half[:, _is_same_in_every_episode(features)].all(1).any()


def _with_sums(features: np.ndarray) -> np.ndarray:
    """A board that fills up shows the time in its sums, and in no single cell."""
    sums = [features.sum(2), np.abs(features).sum(2), (features != 0).sum(2)]
    if features.shape[1] > 2:  # with two steps, this sum would single out the first in any env
        unchanged_since_reset = features == features[:, :1]
        sums.append(unchanged_since_reset.sum(2))
    return np.concatenate([features, np.stack(sums, 2)], 2)


def _within_range_of(early: np.ndarray, last: np.ndarray) -> np.ndarray:
    """For each early value, whether it lies among the values that its feature has at the end."""
    low, high = last.min(0), last.max(0)
    slack = _TOLERANCE * np.maximum(np.abs(low), np.abs(high))
    return np.asarray((early >= low - slack) & (early <= high + slack))


def _ends_in_states_of_its_own(early: np.ndarray, last: np.ndarray) -> bool:
    """A discrete observation may encode the time together with everything else."""
    last_states = {row.tobytes() for row in last}
    if len(last_states) > len(last) / 2:
        return False
    return not any(row.tobytes() in last_states for rows in early for row in rows)


def _is_same_in_every_episode(features: np.ndarray) -> np.ndarray:
    """For each feature, whether it depends on the step alone."""
    spread = np.ptp(features, axis=0).max(0)
    return np.asarray(spread <= _TOLERANCE * np.abs(features).max((0, 1)))
