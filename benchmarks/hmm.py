"""Hidden Markov models against hmmlearn, deeptime, dynamax and pomegranate, all in float64.

Each side gets the same parameters and data in its own form, and must give the same answer. dynamax is
compiled beforehand. Our EM includes one more pass, for the final likelihood, which no peer makes.
"""

import logging
from functools import partial

import jax
import numpy as np
import torch
from deeptime.markov import hmm as deeptime
from dynamax import hidden_markov_model as dynamax
from hmmlearn import hmm as hmmlearn
from pomegranate.distributions import Normal
from pomegranate.hmm import DenseHMM
from threadpoolctl import ThreadpoolController

import markova as mk
from benchmarks.harness import Job
from markova.data.errors import counted

jax.config.update("jax_enable_x64", True)
torch.set_default_dtype(torch.float64)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

# The nearest that dynamax's diagonal Gaussians come to having no prior.
VAGUE = {"emission_prior_concentration": -1.5, "emission_prior_scale": 1e-9}
TASKS = ("likelihood", "decode", "smooth", "EM")


def model(family, states, width, rng):
    transitions = 0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.ones(states), states)
    if family == "categorical":
        emissions = mk.emissions.Categorical(rng.dirichlet(np.ones(width), states))
    elif family == "Poisson":
        emissions = mk.emissions.Poisson(np.linspace(10, 30, states))
    else:
        roots = rng.normal(size=(states, width, width)) / np.sqrt(width)
        full = roots @ roots.swapaxes(1, 2) + np.eye(width) / 2
        spreads = full if family == "full Gaussian" else rng.uniform(0.5, 1.5, (states, width))
        emissions = mk.emissions.Gaussian(rng.normal(size=(states, width)) * 2 / width**0.25, spreads)
    return mk.HMM(rng.dirichlet(np.full(states, 5)), transitions, emissions)


def with_markova(hmm, data, iterations):
    return {
        "likelihood": lambda: hmm.log_likelihood(data),
        "decode": lambda: hmm.decode(data),
        "smooth": lambda: hmm.smooth(data),
        "EM": lambda: hmm.refine(data, start="free", iterations=iterations, tol=0).transitions,
    }


def with_hmmlearn(hmm, data, iterations):
    x = np.concatenate(data) if isinstance(data, list) else data
    x = x.reshape(len(x), -1)
    lengths = [len(part) for part in data] if isinstance(data, list) else None
    values = {name: np.array(table) for name, table in hmm.emissions.parameters.items()}

    def built():
        common = {"implementation": "scaling", "init_params": "", "n_iter": iterations, "tol": -np.inf}
        if "probabilities" in values:
            peer = hmmlearn.CategoricalHMM(len(hmm.states), n_features=len(hmm.emissions.symbols), **common)
            peer.emissionprob_ = values["probabilities"]
        elif "rates" in values:
            peer = hmmlearn.PoissonHMM(len(hmm.states), **common)
            peer.lambdas_ = values["rates"][:, None]
        else:
            form = "full" if values["covariances"].ndim == 3 else "diag"
            peer = hmmlearn.GaussianHMM(len(hmm.states), form, covars_prior=0, **common)
            peer.means_, peer.covars_ = values["means"], values["covariances"]
        peer.startprob_, peer.transmat_ = hmm.start.copy(), hmm.transitions.copy()
        return peer

    peer = built()
    calls = {
        "likelihood": lambda: peer.score(x, lengths),
        "decode": lambda: peer.predict(x, lengths),
        "smooth": lambda: peer.predict_proba(x, lengths),
        "EM": lambda: built().fit(x, lengths).transmat_,
    }
    # Its many small solves are several times quicker on one BLAS thread.
    alone = ThreadpoolController().wrap(limits=1, user_api="blas")
    return {task: alone(call) if lengths else call for task, call in calls.items()}


def with_deeptime(hmm, data, iterations):
    """Its public model has no smoothing, so that is its forward and backward passes, called directly."""
    from deeptime.markov.hmm._hmm_bindings import util

    start, transitions = hmm.start.copy(), hmm.transitions.copy()
    output = deeptime.DiscreteOutputModel(hmm.emissions.probabilities.copy())
    peer = deeptime.HiddenMarkovModel(transitions, output, initial_distribution=start)
    estimator = deeptime.MaximumLikelihoodHMM(peer, 1, reversible=False, maxit=iterations, accuracy=-np.inf)

    def smooth():
        weights = output.to_state_probability_trajectory(data)
        forward, backward, posterior = (np.zeros_like(weights) for _ in range(3))
        util.forward(transitions, weights, start, alpha_out=forward)
        util.backward(transitions, weights, beta_out=backward)
        util.state_probabilities(forward, backward, gamma_out=posterior)
        return posterior

    def likelihood():
        weights = output.to_state_probability_trajectory(data)
        return util.forward(transitions, weights, start, alpha_out=np.zeros_like(weights))

    return {
        "likelihood": likelihood,
        "decode": lambda: peer.compute_viterbi_paths([data])[0],
        "smooth": smooth,
        "EM": lambda: estimator.fit(data).fetch_model().transition_model.transition_matrix,
    }


def with_dynamax(hmm, data, iterations):
    states, values = len(hmm.states), {k: jax.numpy.array(v) for k, v in hmm.emissions.parameters.items()}
    flat = {"initial_probs_concentration": 1 + 1e-9, "transition_matrix_concentration": 1 + 1e-9}
    x = jax.numpy.array(np.atleast_3d(data if isinstance(data, list) else [data]))
    if "probabilities" in values:
        peer = dynamax.CategoricalHMM(
            states, 1, len(hmm.emissions.symbols), **flat, emission_prior_concentration=1 + 1e-9
        )
        given = {"emission_probs": values["probabilities"][:, None]}
    elif "rates" in values:
        peer = dynamax.PoissonHMM(
            states, 1, **flat, emission_prior_concentration=1.0, emission_prior_rate=1e-9
        )
        given, x = {"emission_rates": values["rates"][:, None]}, x.astype(float)
    elif values["covariances"].ndim == 3:
        peer = dynamax.GaussianHMM(states, x.shape[2], **flat)
        given = {"emission_means": values["means"], "emission_covariances": values["covariances"]}
    else:
        peer = dynamax.DiagonalGaussianHMM(states, x.shape[2], **flat, **VAGUE)
        given = {"emission_means": values["means"], "emission_scale_diags": values["covariances"] ** 0.5}
    chain = {
        "initial_probs": jax.numpy.array(hmm.start),
        "transition_matrix": jax.numpy.array(hmm.transitions),
    }
    parameters, properties = peer.initialize(**chain, **given)

    def learnt(parameters, x):
        def step(carried, _):
            statistics = jax.vmap(partial(peer.e_step, carried[0]))(x)[0]
            return peer.m_step(carried[0], properties, statistics, carried[1]), None

        first = parameters, peer.initialize_m_step_state(parameters, properties)
        return jax.lax.scan(step, first, length=iterations)[0][0].transitions.transition_matrix

    def each(function):
        return jax.vmap(function, (None, 0))

    functions = {
        "likelihood": lambda parameters, x: each(peer.marginal_log_prob)(parameters, x).sum(),
        "decode": each(peer.most_likely_states),
        "smooth": each(lambda parameters, x: peer.smoother(parameters, x).smoothed_probs),
        "EM": learnt,
    }
    compiled = {task: jax.jit(function) for task, function in functions.items()}
    return {task: lambda task=task: compiled[task](parameters, x).block_until_ready() for task in TASKS}


def with_pomegranate(hmm, data, iterations):
    x, emissions = torch.tensor(np.array(data)), hmm.emissions

    def built():
        pairs = zip(emissions.means, emissions.covariances, strict=True)
        normals = [Normal(torch.tensor(mean), torch.tensor(covariance)) for mean, covariance in pairs]
        chain = (
            torch.tensor(hmm.transitions),
            torch.tensor(hmm.start),
            torch.ones(len(normals), dtype=x.dtype),
        )
        peer = DenseHMM(normals, chain[0], chain[1], chain[2] / len(normals), check_data=False)
        peer.ends[:] = 0  # sequences may end anywhere
        return peer

    def learnt():
        peer = built()
        for _ in range(iterations):
            peer.summarize(x)
            peer.from_summaries()
            peer.edges[:] = peer.edges - peer.edges.logsumexp(1, keepdim=True)
            peer.ends[:] = 0
        return peer.edges.exp()

    peer = built()
    return {
        "likelihood": lambda: peer.log_probability(x).sum(),
        "decode": lambda: peer.viterbi(x),
        "smooth": lambda: peer.predict_proba(x),
        "EM": learnt,
    }


def agree(task, ours, theirs):
    """Best paths may tie, and the peers' weak priors move an EM step a little."""
    ours, theirs = np.asarray(ours, float).ravel(), np.asarray(theirs, float).ravel()
    if task == "decode":
        return np.mean(ours == theirs) > 0.97
    return np.allclose(ours, theirs, rtol=1e-8, atol=2e-3 if task == "EM" else 1e-6)


PEERS = {
    "hmmlearn": with_hmmlearn,
    "deeptime": with_deeptime,
    "dynamax": with_dynamax,
    "pomegranate": with_pomegranate,
}
USUAL = {"hmmlearn": TASKS, "dynamax": TASKS}
# Family, states, symbols or columns, steps, sequences, and each peer's tasks. To save minutes, a slow peer
# sits out where another is faster; hmmlearn does every EM.
WORKLOADS = [
    ("categorical", 4, 8, 10**6, None, {"hmmlearn": TASKS, "deeptime": TASKS}),
    ("diagonal Gaussian", 8, 4, 10**6, None, USUAL),
    ("full Gaussian", 16, 13, 50, 2000, {"hmmlearn": ["EM"], "dynamax": TASKS[2:], "pomegranate": TASKS}),
    ("categorical", 256, 32, 20_000, None, {"hmmlearn": [*TASKS[:2], "EM"], "dynamax": TASKS[2:]}),
    ("categorical", 32, 20, 200, 250, USUAL),
    ("diagonal Gaussian", 2, 1, 10_000, None, USUAL),
    ("Poisson", 3, 1, 100, None, USUAL),
    ("categorical", 3, 6, 100, None, USUAL),
    ("diagonal Gaussian", 3, 1, 100, None, USUAL),
]


def jobs():
    rng = np.random.default_rng(0)
    for family, states, width, steps, count, rivals in WORKLOADS:
        hmm, size = model(family, states, width, rng), steps * (count or 1)
        iterations = 50 if size < 1000 else 10 if size * states < 10**5 else 1 if states > 4 else 2
        arguments = hmm, hmm.sample(steps, count=count, seed=rng), iterations
        ours, peers = with_markova(*arguments), {name: PEERS[name](*arguments) for name in rivals}
        length = f"{count:,} x {steps}" if count else f"{steps:,}"
        shape = f"{family}{f' in {width}-D' * ('Gauss' in family)}, {states} states, {length} steps"
        for task in TASKS if size >= 1000 else ["EM"]:
            name = counted(iterations, "EM step") if task == "EM" else task
            sides = {peer: own[task] for peer, own in peers.items() if task in rivals[peer]}
            yield Job(f"{shape}: {name}", ours[task], sides, partial(agree, task))
