"""Chains made from other chains: reversed in time, lumped, and corrected to a given stationary law."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from markova.chain.structure import Structure
from markova.data.arrays import Floats, Integers, Matrix, as_floats
from markova.data.display import number
from markova.data.errors import ConvergenceError, InputError, quoted
from markova.data.labels import Labels, by_label
from markova.data.matrices import as_square, check_dense_size, divide_rows, row_sums, stochastic


def reversed_in_time(structure: Structure, states: Labels) -> Matrix:
    """P*[i, j] = π[j] P[j, i] / π[i]."""
    if not structure.recurrent.all():
        state = quoted(states[np.argmin(structure.recurrent)])
        raise InputError(f"The chain cannot be reversed: it leaves {state} for good.")
    if structure.shares.min() < 1e-290:
        if structure.is_reversible:
            return structure.matrix
        state = quoted(states[np.argmin(structure.shares)])
        raise ConvergenceError(f"{state} is too rare for floating point to tell where the chain comes from.")
    flows = structure.matrix.T * structure.shares
    flows = sparse.csr_array(flows) if sparse.issparse(flows) else flows
    return divide_rows(flows, row_sums(flows))


def grouping(groups: Any, states: Labels) -> tuple[Integers, Labels]:
    """Each state's group, from a dict of groups' names to their states. Other states stay on their own."""
    if not isinstance(groups, Mapping):
        raise InputError("Give the groups as a dict, such as {'wet': ['drizzle', 'rain']}.")
    names: dict[int, Any] = {}
    for name, members in groups.items():
        for state in states.indices(members).tolist():
            if names.setdefault(state, name) != name:
                raise InputError(
                    f"{quoted(states[state])} is in both {quoted(names[state])} and {quoted(name)}."
                )
    for name in groups:
        if name in states and states.index(name) not in names:
            raise InputError(
                f"{quoted(name)} names a group and a state that is in no group. Rename the group."
            )
    owners = [names.get(state, label) for state, label in enumerate(states)]
    labels = Labels.of(dict.fromkeys(owners))
    return np.array([labels.index(owner) for owner in owners]), labels


def lumped(matrix: Matrix, states: Labels, groups: Integers, names: Labels, weights: Floats | None) -> Matrix:
    """The chain between groups. Without `weights` for their states, it must be exact (Kemeny and Snell)."""
    membership = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    into = matrix @ membership
    shares = np.ones(len(groups)) if weights is None else weights
    totals = np.bincount(groups, shares)
    if not totals.all():
        raise InputError(f"The group {quoted(names[np.argmin(totals)])} has no weight.")
    between = sparse.csr_array(membership.T * (shares / totals[groups])) @ into
    if weights is None:
        misses = abs(into - between[groups]) - 1e-9 * between[groups]
        if misses.max() > 0:
            state, group = divmod(int(misses.argmax()), len(names))
            raise InputError(
                f"These groups do not form a Markov chain: {quoted(states[state])} moves to "
                f"{quoted(names[group])} with {number(into[state, group])}, but its group does with "
                f"{number(between[groups[state], group])} on average. For that average in the long run, "
                "pass weights=chain.stationary()."
            )
    return between


def metropolis(law: Any, proposal: Any, states: Any) -> tuple[Matrix, Labels]:
    """Propose j from i, and accept with min(1, π[j] q[j, i] / (π[i] q[i, j])) (Hastings, 1970)."""
    named = list(law.keys()) if hasattr(law, "keys") else None
    if proposal is None:
        size = len(named or as_floats(law, "The law").ravel()) if states is None else len(states)
        check_dense_size(size, size, "Without a sparse proposal, this")
        proposal = np.full((size, size), 1 / max(size, 1))
    offers, labels = as_square(proposal, named if states is None else states, "proposal")
    offers = stochastic(offers, labels, name="proposal")
    weights = as_floats(law if named is None else by_label(law, labels), "The law").ravel()
    if len(weights) != len(labels) or not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise InputError(f"The law must be {len(labels):,} finite numbers of 0 or more, not all of them 0.")
    links = sparse.csr_array(offers)
    cells = links.tocoo()
    here, there = weights[cells.row], weights[cells.col]
    with np.errstate(all="ignore"):
        back = np.nan_to_num(there / here * links[cells.col, cells.row], nan=0)
    accepted = np.where(here > 0, np.minimum(cells.data, back), cells.data)
    refused = np.bincount(cells.row, cells.data - accepted)
    matrix = sparse.csr_array((accepted, cells.coords), links.shape) + sparse.diags_array(refused)
    structure = Structure(matrix)
    if structure.closed.sum() > 1:
        raise InputError(
            f"This proposal leaves {structure.name_closed(labels)}. It must join all possible states, by "
            "moves that it can also propose backwards."
        )
    return matrix if sparse.issparse(offers) else matrix.toarray(), labels
