"""Draw an image, bury it in noise, and recover it with a Markov random field.

The report goes into the given folder.
"""

import sys
from pathlib import Path

import numpy as np

import markova as mk

NOISE = 0.6  # the standard deviation, where neighbouring shades differ by 1
SHADES = np.arange(4)

y, x = np.mgrid[-1:1:160j, -1.5:1.5:240j]
image = np.zeros(y.shape, int)  # the sky
image[np.hypot(x - 0.8, y + 0.45) < 0.3] = 3  # the sun
image[y > np.abs(x + 0.5) - 0.6] = 2  # a mountain
image[y > 0.55 + 0.12 * np.sin(5 * x)] = 1  # the sea
noisy = image + NOISE * np.random.default_rng(0).normal(size=image.shape)

# How well each shade explains each pixel, and a reward for neighbours that agree.
log_likelihoods = -((noisy[..., None] - SHADES) ** 2) / (2 * NOISE**2)
result = mk.GridField.potts(log_likelihoods, coupling=1.5, states=["sky", "sea", "rock", "sun"]).infer()

truth = result.model.states[image]
print(f"Wrong by the nearest shade: {np.mean(log_likelihoods.argmax(axis=2) != image):.2%}")
print(f"Wrong by the marginals ({result.method}): {np.mean(result.marginals.argmax(axis=2) != image):.2%}")
print(f"Wrong by the best labelling ({result.search}): {np.mean(result.most_probable != truth):.2%}")

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
folder.mkdir(parents=True, exist_ok=True)
mk.report(result, folder / "denoise.html")
print(f"Wrote {folder / 'denoise.html'}")
