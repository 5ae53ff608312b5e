"""Mix context models online: P(symbol) is proportional to the product of their laws, each to its own power.

A power is a sum of weights chosen by how far that prediction can be trusted, and the weights follow the
gradient of the code length, with AdaGrad's steps. The models never hear of the mixer, so they run side by
side, one block ahead of it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.text.tolerant.counting import GAP, TRUST_LEVELS, Counter

_CELLS = 2**16  # scores of one voice in a block
_RATE = 0.05
_CAUTION = 10.0  # added to the squared gradients, so that the first steps are small
_MEMORY = 0.9999  # old gradients fade, so that the steps never shrink to nothing


def mix(counters: list[Counter], codes: Array, size: int) -> tuple[Floats, Floats]:
    """The bits of each code, NaN at a GAP, and the law from which the last was predicted."""
    bounds = np.cumsum([0, *(counter.voices for counter in counters)])
    voices, length = bounds[-1], min(len(codes), _CELLS // size)
    scores, trust = np.empty((2, voices, length, size)), np.empty((2, voices, length, 3), np.uint8)
    weights = np.zeros((voices, TRUST_LEVELS, 2))  # each weight, and the sum of its squared gradients
    weights[:, :8, 0] = 1 / voices
    rate = _RATE if voices > 1 else 0.0  # a lone prediction stands as it is
    bits, law = np.empty(len(codes)), np.empty(size)
    tasks: list[Callable[[], None]] = []
    with progress("Modelling", len(codes)) as advance:
        for turn, start in enumerate(range(0, len(codes), length)):
            stop, side = min(start + length, len(codes)), turn % 2
            for counter, low, high in zip(counters, bounds, bounds[1:], strict=False):
                tasks.append(
                    partial(
                        counter.observe, codes, start, stop, scores[side, low:high], trust[side, low:high]
                    )
                )
            map_parts(lambda task: task(), tasks)
            block = slice(start, stop)
            tasks = [partial(_mix, codes[block], scores[side], trust[side], weights, rate, bits[block], law)]
            advance(stop - start)
        tasks[0]()
    return bits, law


@kernel(borrow=True)
def _mix(
    codes: Array, scores: Floats, trust: Array, weights: Floats, rate: float, bits: Floats, law: Floats
) -> None:
    voices, size = len(scores), len(law)
    for step in range(len(codes)):
        if codes[step] == GAP:
            bits[step] = np.nan
            continue
        for symbol in range(size):
            law[symbol] = 0.0
        for voice in range(voices):
            power = 0.0
            for reading in range(3):
                power += weights[voice, trust[voice, step, reading], 0]
            for symbol in range(size):
                law[symbol] += power * scores[voice, step, symbol]
        top, total = law[0], 0.0
        for symbol in range(size):
            top = max(top, law[symbol])
        came = law[codes[step]] - top
        for symbol in range(size):
            law[symbol] = np.exp(law[symbol] - top)
            total += law[symbol]
        for symbol in range(size):
            law[symbol] /= total
        bits[step] = (np.log(total) - came) * (1 / np.log(2))
        for voice in range(voices):
            gradient = scores[voice, step, codes[step]]
            for symbol in range(size):
                gradient -= law[symbol] * scores[voice, step, symbol]
            if gradient != 0:
                for reading in range(3):
                    level = trust[voice, step, reading]
                    squares = weights[voice, level, 1] * _MEMORY + gradient * gradient
                    weights[voice, level, 1] = squares
                    weights[voice, level, 0] += rate * gradient / np.sqrt(_CAUTION + squares)
