"""A model's parameters, and the trellis that they make with data."""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.matrices import dense
from markova.engines.trellis import IN_ORDER, Steps, Trellis, log_totals, logarithm
from markova.hmm.emissions.base import Emissions
from markova.hmm.moves import Constant, Driven, Moves
from markova.hmm.observed import Observed


class Parameters(NamedTuple):
    """All that a hidden Markov model is, without its labels."""

    start: Floats
    moves: Moves
    emissions: Emissions

    def trellis(self, data: Observed) -> Trellis:
        """Scores are made a block at a time, so no table of all of them ever exists."""
        moves, emissions, states = self.moves, self.emissions, len(self.start)
        table = emissions.scores(data.values, data.complete) if data.pools(states) else None

        def steps(start: int, stop: int) -> Steps:
            transitions, which = moves.into(None if data.drivers is None else data.drivers[start:stop])
            if table is not None and data.rows is not None:
                return Steps(
                    table, transitions, np.require(data.rows[start:stop], np.int64, ["C", "W"]), which
                )
            scores = (
                emissions.scores(data.x(start, stop), data.complete)
                if stop > start
                else np.empty((0, states))
            )
            if data.known is not None:
                known = data.known[start:stop, None]
                scores = np.where((known < 0) | (known == np.arange(states)), scores, -np.inf)
            return Steps(scores, transitions, IN_ORDER, which)

        return Trellis(logarithm(self.start), steps, data.offsets, self.cost(data), data.shares)

    def cost(self, data: Observed) -> int:
        """Roughly how many multiplications a step takes."""
        states = len(self.start)
        moving = len(self.moves.transitions.sources) if isinstance(self.moves, Constant) else 100 * states**2
        if data.rows is not None:
            return moving
        return moving + 10 * states + sum(values.size for values in self.emissions._values.values())

    def log_likelihood(self, data: Observed) -> float:
        """Of all the data, each sequence by its weight."""
        return weighted_total(log_totals(self.trellis(data)), data.shares)

    def reordered(self, order: Integers) -> "Parameters":
        """The same model with its states in another order."""
        moves, square = self.moves, np.ix_(order, order)
        if isinstance(moves, Driven):
            moves = moves._replace(base=moves.base[square], effects=moves.effects[:, order[:, None], order])
        else:
            moves = Constant.of(dense(moves.matrix())[square])
        moved = {name: values[order] for name, values in self.emissions._values.items()}
        return Parameters(self.start[order], moves, self.emissions.replaced(moved))


def weighted_total(totals: Floats, shares: Floats | None) -> float:
    """The sum of the sequences' log-likelihoods. One without weight does not count, even if impossible."""
    return float(totals.sum() if shares is None else totals[shares > 0] @ shares[shares > 0])
