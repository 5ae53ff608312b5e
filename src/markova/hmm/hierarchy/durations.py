"""How long a child runs."""

import numpy as np
from scipy import sparse

from markova.chain.passage import hitting_time
from markova.data.arrays import Floats
from markova.data.labels import Labels
from markova.data.matrices import as_csr
from markova.hmm.hierarchy.network import Level, Network


def mean_steps(level: Level, exits: Floats) -> float:
    """The expected number of steps from entering it to its end; infinite if it may never end."""
    one = np.ones(1)
    end = Level(Labels.of(None, 1), one, as_csr(sparse.eye_array(1)))
    onward = as_csr(sparse.csr_array([[0.0, 1], [0, 1]]))
    network = Network(Level(Labels.of(None, 2), np.array([1.0, 0]), onward, (level, end), (exits, one)))
    start = network.start(network.parameters)
    times = hitting_time(as_csr(network.flat(network.parameters)), np.arange(len(start)) == len(start) - 1)
    return float(start[start > 0] @ times[start > 0])
