"""A language of three whistled words."""

import numpy as np

RATE = 8000
TUNES = {"rise": [500, 900, 1800], "fall": [2200, 1200, 600], "hop": [700, 2400, 700]}


def whistled(words, generator, rate=RATE):
    """A recording with a faint hiss and pauses of any length, and when each word starts and ends."""
    parts, times = [np.zeros(int(rate * generator.uniform(0.05, 0.4)))], []
    for word in words:
        count, start = int(rate * generator.uniform(0.25, 0.4)), sum(map(len, parts))
        hertz = np.interp(np.linspace(0, 2, count), range(3), TUNES[word]) * generator.uniform(0.95, 1.05)
        parts.append(generator.uniform(0.2, 0.5) * np.sin(2 * np.pi * np.cumsum(hertz) / rate))
        parts.append(np.zeros(int(rate * generator.uniform(0.02, 0.4))))
        times.append((start / rate, (start + count) / rate))
    samples = np.concatenate(parts)
    return (samples + generator.normal(0, 0.002, len(samples)), rate), times
