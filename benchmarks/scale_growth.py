"""For every family, what ten times the data costs. Each job takes a size and gives the call to measure.

Iterations are fixed where a user can fix them, so that the data's size is all that differs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

import markova as mk
from benchmarks.harness import timed

Call = Callable[[], Any]

FAMILIES: dict[str, tuple[int, Callable[[int, np.random.Generator], Call]]] = {}
MOVES = np.full((4, 4), 0.03) + 0.88 * np.eye(4)


def job(name: str, size: int) -> Callable[[Any], Any]:
    return lambda make: FAMILIES.setdefault(name, (size, make))


def measured(name: str) -> str:
    (size, make), figures = FAMILIES[name], []
    for own, repeats in ((size, 4), (10 * size, 2)):  # the first call also loads the kernels
        call = make(own, np.random.default_rng(0))
        runs = [timed(call, 1, None) for _ in range(repeats)][own == size :]
        figures.append((min(run[0] for run in runs), max(run[2] for run in runs)))
    (time, memory), (longer, larger) = figures
    ratio = f"{larger / memory:.1f}" if memory >= 1 else "n/a"
    times = f"{1000 * time:,.0f} ms | {1000 * longer:,.0f} ms | **{longer / time:.1f}**"
    return f"| {name} | {size:,} | {times} | {memory:,.0f} | {larger:,.0f} | **{ratio}** |"


def hidden(means: Any = (0.0, 3, 6, 9)) -> mk.HMM:
    return mk.HMM(np.full(4, 0.25), MOVES, mk.emissions.Gaussian(means, np.ones(4)))


def words(count: int, generator: np.random.Generator, length: int = 20) -> np.ndarray:
    return generator.zipf(1.3, (count // length, length)) % 20_000


def chinese(count: int, generator: np.random.Generator) -> list[list[str]]:
    letters = generator.integers(0x4E00, 0x4E00 + 2000, (20_000, 3))
    known = np.array(["".join(map(chr, own[: 1 + at % 3])) for at, own in enumerate(letters)], object)
    return known[words(count, generator)].tolist()


@job("chain, steps", 5_000_000)
def chain(size: int, generator: np.random.Generator) -> Call:
    steps = generator.integers(1, 50, size)
    return lambda: mk.MarkovChain.fit(steps)


@job("higher-order chain, steps", 1_000_000)
def higher_order(size: int, generator: np.random.Generator) -> Call:
    steps = generator.integers(1, 9, size)
    return lambda: mk.HigherOrderChain.fit(steps, order=3)


@job("continuous chain, patients", 10_000)
def continuous(size: int, generator: np.random.Generator) -> Call:
    rates = {"well": {"ill": 0.3, "dead": 0.05}, "ill": {"well": 0.2, "dead": 0.4}}
    visits = mk.ContinuousChain(rates, start="well").sample(visits=[0, 1, 2.5, 4], count=size, seed=0)
    moves = [(source, target) for source in rates for target in rates[source]]
    return lambda: mk.ContinuousChain.fit(visits, observed="panel", allowed=moves)


@job("PageRank, edges", 1_000_000)
def pagerank(size: int, generator: np.random.Generator) -> Call:
    edges = generator.integers(size // 10, size=(size, 2))
    return lambda: mk.pagerank(edges)


@job("attribution, paths", 200_000)
def attribution(size: int, generator: np.random.Generator) -> Call:
    paths = [" > ".join(f"c{own}" for own in row) for row in generator.integers(20, size=(size, 4))]
    conversions, failures = generator.integers(5, size=(2, size))
    return lambda: mk.attribution(paths, conversions, failures)


@job("HMM EM, steps", 500_000)
def hmm(size: int, generator: np.random.Generator) -> Call:
    data = hidden().sample(1000, count=size // 1000, seed=0)
    return lambda: hidden().refine(data, iterations=5, tol=0)


@job("hierarchical HMM EM, steps", 100_000)
def hierarchy(size: int, generator: np.random.Generator) -> Call:
    children = [hidden(), hidden([1.0, 2, 12, 15])]
    model = mk.HierarchicalHMM([0.5, 0.5], np.full((2, 2), 0.5), children, np.full((2, 4), 0.1))
    data = model.sample(size, seed=0)
    return lambda: model.refine(data, iterations=5, tol=0)


@job("sequence classifier, sequences", 200)
def classifier(size: int, generator: np.random.Generator) -> Call:
    labels = np.arange(size) % 4
    data = [generator.normal(np.linspace(0, label, 40)[:, None], 1, (40, 3)) for label in labels]
    return lambda: mk.SequenceClassifier(states=4, seed=0).fit(data, labels)


@job("CRF, steps", 30_000)
def crf(size: int, generator: np.random.Generator) -> Call:
    tokens = words(size, generator)
    features = [[[f"word:{word}", f"end:{word % 97}"] for word in row] for row in tokens.tolist()]
    labels = ((tokens + generator.integers(2, size=tokens.shape)) % 12).tolist()
    return lambda: mk.CRF.fit(features, labels, iterations=20, tol=0)


@job("MDP, states", 20_000)
def mdp(size: int, generator: np.random.Generator) -> Call:
    def moves() -> Any:
        cells = np.full(5 * size, 0.2), generator.integers(size, size=5 * size), np.arange(0, 5 * size + 1, 5)
        return sparse.csr_array(cells, (size, size))

    transitions, rewards = [moves() for _ in range(4)], generator.random((size, 4))
    return lambda: mk.MDP(transitions, rewards, discount=0.95).solve()


@job("POMDP simulation, episodes", 2000)
def pomdp(size: int, generator: np.random.Generator) -> Call:
    moves, rewards = [[[0.9, 0.1], [0, 1]], [[1, 0], [1, 0]]], [[10, -15], [-5, -15]]
    solution = mk.POMDP(moves, [[0.8, 0.2], [0.2, 0.8]], rewards, discount=0.95).solve(gap=1e-2)
    return lambda: solution.simulate(size, seed=0)


@job("MCMC, draws", 5000)
def mcmc(size: int, generator: np.random.Generator) -> Call:
    import numba

    density = numba.njit(lambda x: (-0.5 * (x * x).sum(), -x))
    return lambda: mk.mcmc.sample(density, np.zeros(10), gradient=True, draws=size, warmup=size // 10, seed=0)


@job("Bayesian network, variables", 1000)
def network(size: int, generator: np.random.Generator) -> Call:
    tables = {(0,): [0.5, 0.5], (1,): [0.5, 0.5]}
    tables |= {(at - 2, at - 1, at): generator.dirichlet([1, 1], (2, 2)) for at in range(2, size)}
    return lambda: mk.BayesNet(tables).marginals({size - 1: 0})


@job("grid field, pixels", 90_000)
def grid(size: int, generator: np.random.Generator) -> Call:
    unary = generator.normal(size=(300, size // 300, 2))
    return lambda: mk.GridField(log_unary=unary, log_pairwise=0.5 * np.eye(2)).most_probable()


@job("n-gram, tokens", 500_000)
def ngram(size: int, generator: np.random.Generator) -> Call:
    sentences = words(size, generator).tolist()
    return lambda: mk.text.NGram.fit(sentences, order=4)


@job("tolerant model, letters", 500_000)
def tolerant(size: int, generator: np.random.Generator) -> Call:
    text = "".join(generator.choice(list("ACGT"), size))
    return lambda: mk.text.TolerantModel(order=11, tolerance=4).bits(text)


@job("segmenter, words cut", 100_000)
def segmenter(size: int, generator: np.random.Generator) -> Call:
    sentences = chinese(size, generator)
    model, texts = mk.text.Segmenter.fit(sentences[:500], iterations=20), list(map("".join, sentences))
    return lambda: model.cut(texts)


@job("tagger, words tagged", 100_000)
def tagger(size: int, generator: np.random.Generator) -> Call:
    tokens = words(size, generator)
    sentences = np.char.add("w", tokens.astype(str)).tolist()
    model = mk.text.Tagger.fit(sentences[:500], (tokens[:500] % 12).astype(str).tolist())
    return lambda: model.tag(sentences)


@job("pinyin, syllables", 2000)
def pinyin(size: int, generator: np.random.Generator) -> Call:
    syllables = ["xiang", "mu", "kai", "fa", "shi", "jian", "wo", "men", "de", "zhong", "guo", "ren"]
    text = " ".join(generator.choice(syllables, size))
    return lambda: mk.text.Pinyin.default().convert(text, n=1)


@job("aligner, words", 30_000)
def aligner(size: int, generator: np.random.Generator) -> Call:
    pairs = [([f"{own}s" for own in row], [f"{own}t" for own in row]) for row in words(size, generator, 15)]
    return lambda: mk.text.Aligner.fit(pairs)


@job("speech, recordings heard", 50)
def speech(size: int, generator: np.random.Generator) -> Call:
    def spoken(word: int) -> tuple[np.ndarray, int]:
        tone = np.sin(np.cumsum(np.linspace(0.2 + 0.3 * word, 1.5 - 0.3 * word, 4000)))
        return np.pad(tone, 1500) + generator.normal(0, 0.01, 7000), 8000

    recordings = [spoken(number % 4) for number in range(size)]
    model = mk.speech.Recognizer.fit(recordings[:24], list("abcd" * 6))
    return lambda: model.recognize(recordings)
