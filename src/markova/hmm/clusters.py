"""k-means, for first guesses at which step belongs to which state."""

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel

_TRIES = 4  # candidates for each centre


def standardised(points: Floats) -> Floats:
    """Columns with mean 0 and variance 1, and 0 for what is missing or constant."""
    seen = ~np.isnan(points)
    counts = np.maximum(seen.sum(axis=0), 1)
    shifted = np.where(seen, points - points[seen.argmax(axis=0), np.arange(points.shape[1])], 0)
    centred = np.where(seen, shifted - shifted.sum(axis=0) / counts, 0)
    deviations = np.sqrt((centred**2).sum(axis=0) / counts)
    # Rounded, so that the data's units cannot decide a tie.
    return np.ascontiguousarray(np.round(centred / np.where(deviations > 0, deviations, 1), 6))


def k_means(points: Floats, count: int, generator: np.random.Generator, rounds: int = 4) -> Integers:
    """Each point's cluster, after greedy k-means++ seeding (Arthur and Vassilvitskii, 2007)."""
    return _cluster(points, generator.random((count, _TRIES if rounds else 1)), rounds)


@kernel(inline=True)
def _distance(points: Floats, point: int, centres: Floats, centre: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        total += (points[point, column] - centres[centre, column]) ** 2
    return total


@kernel
def _cluster(points: Floats, draws: Floats, rounds: int) -> Integers:
    size, width, count = len(points), points.shape[1], len(draws)
    centres, nearest = np.zeros((count, width)), np.full(size, 1e100)
    clusters, left = np.zeros(size, np.int64), 1e100 * size
    for cluster in range(count):
        chosen, least = 0, np.inf
        for attempt in range(draws.shape[1]):
            candidate, mark, cost = 0, draws[cluster, attempt] * left, 0.0
            while candidate < size - 1 and mark >= nearest[candidate]:
                candidate, mark = candidate + 1, mark - nearest[candidate]
            for point in range(size):
                cost += min(nearest[point], _distance(points, point, points, candidate))
            if cost < least:
                chosen, least = candidate, cost
            if cluster == 0:
                break
        left = least
        for point in range(size):
            distance = _distance(points, point, points, chosen)
            if distance < nearest[point]:
                nearest[point], clusters[point] = distance, cluster
    for _ in range(rounds):
        centres, members = np.zeros((count, width)), np.zeros(count)
        for point in range(size):
            members[clusters[point]] += 1
        for point in range(size):
            for column in range(width):
                centres[clusters[point], column] += points[point, column] / members[clusters[point]]
        for point in range(size):
            least = np.inf
            for cluster in range(count):
                distance = _distance(points, point, centres, cluster)
                if distance < least and members[cluster]:
                    least, clusters[point] = distance, cluster
    return clusters
