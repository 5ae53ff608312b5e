"""A small model of every kind, with awkward labels, and the questions that exercise it.

`python -m tests.zoo` saves those that tests/saved lacks. Never replace a file there: each stands for the
release that wrote it.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import markova as mk
from markova.data.saved import VERSION
from markova.text.pinyin.learning import learned
from markova.text.pinyin.lexicon import Lexicon
from markova.text.segmenter.corpus import as_segmented

SAVED = Path(__file__).parent / "saved"

A, B, C = LABELS = ["<b>a&$x$", "=b\x1b[2J", "中文"]
MOVES = [[0.5, 0.2, 0.3], [0.3, 0.1, 0.6], [0.3, 0.6, 0.1]]
PATH = [LABELS[int(digit)] for digit in "0012210120021122100120210112200102121"]
WORDS = [PATH[:9], PATH[9:20], PATH[20:]]
CUT = [["项目", "开发", "时间"], ["开发", "时间", "很", "长"]] * 3
READINGS = np.sin(np.arange(60) / 3) + np.repeat([0, 5, 0], 20)


class Example(NamedTuple):
    build: Callable[[], Any]
    ask: Callable[[Any], Any]  # answers that later releases must repeat
    draw: Callable[[Any, Any], Any] | None = None  # from a model and a seed
    data: Any = None  # for its report


def decisions():
    return mk.MDP({A: MOVES, B: sparse.eye_array(3)}, [[1, 0], [0, 2], [-1, 0]], discount=0.9, states=LABELS)


def guesses():
    heard = [[0.8, 0.2], [0.3, 0.7], [0.5, 0.5]]
    return mk.POMDP(
        {A: MOVES, B: np.eye(3)},
        heard,
        [[1, 0], [0, 2], [-1, 0]],
        discount=0.5,
        states=LABELS,
        observations=[A, C],
    )


def network():
    tables = {A: [0.4, 0.6], (A, B): [[0.9, 0.1], [0.2, 0.8]], (B, C): MOVES[:2]}
    return mk.BayesNet(tables, states={A: [A, B], B: [B, C], C: LABELS})


def field():
    return mk.MarkovField(
        [((A, B), [[3, 1], [1, 3]]), ((B, C), [[1, 2], [4, 1]]), ((A, C), [[1, 2], [2, 1]])]
    )


def hierarchy():
    low, high = (
        mk.HMM(0, [[0.8, 0.2], [0.3, 0.7]], mk.emissions.Gaussian(means, [1, 1]))
        for means in ([-1, 1], [4, 6])
    )
    return mk.HierarchicalHMM(A, [[0, 1], [1, 0]], {A: low, C: high}, {A: 0.1, C: 0.2})


def pinyin():
    """Over three words, because the default's are another project's."""
    sounds, zeros = np.array([9, 1, 17, 9, 1], np.int16), np.zeros(4)
    lexicon = Lexicon(
        ["an", "xi", "xian"],
        "西安先西安",
        sounds,
        np.array([0, 1, 2, 3, 5]),
        zeros,
        np.log([0.1, 0.2, 0.3, 0.4]),
        zeros.astype(np.int16),
        np.ones((2, 2)),
    )
    return mk.text.Pinyin(*learned(lexicon.sorted_with(), as_segmented(["西安 先", "先 西安"]), 2, 0.4))


def tune(*words):
    hertz = [np.linspace(*((500, 2000) if word == A else (2000, 500)), 2000) for word in words]
    return np.concatenate([np.pad(np.sin(part.cumsum() * np.pi / 4000), 800) for part in hertz]), 8000


def steps(count=20):
    return lambda model, seed: model.sample(count, seed=seed)


EXAMPLES = {
    "MarkovChain": Example(
        lambda: mk.MarkovChain.fit(PATH),
        lambda m: (m.stationary(), m.hitting_time([C]), m.log_likelihood(PATH)),
        steps(),
        PATH,
    ),
    "HigherOrderChain": Example(
        lambda: mk.HigherOrderChain.fit(PATH, order=2, prior=0.5),
        lambda m: (m.predict([A, B]), m.log_likelihood(PATH)),
        steps(),
        PATH,
    ),
    "ContinuousChain": Example(
        lambda: mk.ContinuousChain(np.array(MOVES) - np.eye(3), states=LABELS),
        lambda m: (m.distribution(A, time=0.5), m.stationary()),
        lambda m, seed: m.sample(visits=range(20), seed=seed).table.to_frame(),
    ),
    "Ranking": Example(lambda: mk.pagerank([(A, B), (B, C), (A, C)]), lambda m: (m.scores, m.top(2), m[C])),
    "HMM": Example(
        lambda: mk.HMM.fit(READINGS, states=[A, C]),
        lambda m: (m.decode(READINGS), m.smooth(READINGS[15:25])),
        steps(),
        READINGS,
    ),
    "HierarchicalHMM": Example(
        hierarchy, lambda m: (m.log_likelihood(READINGS), m.segments(READINGS)), steps(), READINGS
    ),
    "SequenceClassifier": Example(
        lambda: mk.SequenceClassifier(states=2, seed=0).fit(np.split(READINGS, 6), [A, A, C, C, A, A]),
        lambda m: m.predict_proba([READINGS[:5], READINGS[18:23]]),
        data=(np.split(READINGS, 3), [A, C, A]),
    ),
    "Recognizer": Example(
        lambda: mk.speech.Recognizer.fit([tune(A), tune(B)] * 2, [A, B] * 2, states=3, seed=0),
        lambda m: m.recognize(tune(B, A)),
        data=([tune(B, A)], [f"{B} {A}"]),
    ),
    "Segmenter": Example(
        lambda: mk.text.Segmenter.fit(CUT).with_words([A]), lambda m: m.cut(f"时间很长{A}项目"), data=CUT
    ),
    "Segmenter-hmm": Example(
        lambda: mk.text.Segmenter.fit(CUT, method="hmm"), lambda m: m.cut("时间很长项目")
    ),
    "Pinyin": Example(pinyin, lambda m: m.candidates("xianxi", n=3), data=[("xian", "先")]),
    "CRF": Example(
        lambda: mk.CRF.fit([[label] for label in PATH[1:]], PATH[:-1]),
        lambda m: (m.marginals([[A], [B]]), m.decode([[A], [C]])),
    ),
    "RewardProcess": Example(
        lambda: mk.RewardProcess(mk.MarkovChain(MOVES, states=LABELS), [1, 0, -1], discount=0.9),
        lambda m: (m.values(), m.gain()),
    ),
    "MDP": Example(
        decisions,
        lambda m: m.solve(tol=1e-9).values,
        lambda m, seed: m.sample(20, policy="random", seed=seed),
    ),
    "MDPSolution": Example(
        lambda: decisions().solve(), lambda m: (m.policy, m.values, m.q_values, m.action(B))
    ),
    "MDPLearning": Example(
        lambda: mk.mdp.q_learning(decisions(), episodes=50, seed=0), lambda m: (m.policy, m.values, m.curve())
    ),
    "POMDP": Example(guesses, lambda m: (m.update(m.start, A, C), m.mdp().solve(tol=1e-9).values), steps()),
    "POMDPSolution": Example(
        lambda: guesses().solve(gap=1e-2),
        lambda m: (m.lower, m.upper, m.action([0.2, 0.5, 0.3]), m.graph()),
        lambda m, seed: m.simulate(5, seed=seed).returns,
    ),
    "Draws": Example(
        lambda: mk.mcmc.sample(lambda x: -x @ x / 2, np.zeros(2), draws=20, warmup=20, chains=2, seed=0),
        lambda m: m.values[:, :3],
    ),
    "BayesNet": Example(network, lambda m: (m.marginals({C: A}), m.most_probable({C: C})), steps()),
    "MarkovField": Example(field, lambda m: (m.marginals(), m.log_partition()), steps()),
    "GridField": Example(
        lambda: mk.GridField(log_unary=READINGS[:18].reshape(3, 3, 2), log_pairwise=np.eye(2)),
        lambda m: (m.most_probable(), m.log_partition()),
        steps(),
    ),
    "Inference": Example(
        lambda: network().infer({C: A}), lambda m: (m.marginals, m.most_probable, m.log_partition)
    ),
    "NGram": Example(
        lambda: mk.text.NGram.fit(WORDS), lambda m: (m.score(WORDS), m.predict([A, B])), steps(3), WORDS
    ),
    "TolerantModel": Example(
        lambda: mk.text.TolerantModel(3, tolerance=1, alphabet=LABELS), lambda m: m.bits([PATH]), data=[PATH]
    ),
    "ContextMixture": Example(
        lambda: mk.text.ContextMixture([0, 2], alphabet=LABELS), lambda m: m.bits([PATH]), data=[PATH]
    ),
    "Tagger": Example(
        lambda: mk.text.Tagger.fit(WORDS, WORDS), lambda m: m.tag([A, "new", C]), data=(WORDS, WORDS)
    ),
    "Tagger-hmm": Example(
        lambda: mk.text.Tagger.fit(WORDS, WORDS, method="hmm"), lambda m: m.tag([A, "new", C])
    ),
    "Aligner": Example(
        lambda: mk.text.Aligner.fit([([A, B], [B, C]), ([A], [B]), ([B, C], [C, A])] * 3),
        lambda m: (m.probabilities([([A, C], [A, B])]), m.translate([A, C])),
        data=[([A, C], [A, B])],
    ),
}


@cache
def built(name):
    return EXAMPLES[name].build()


def flat(answer):
    """Any answer as a flat list of numbers and texts."""
    if hasattr(answer, "to_dicts"):
        answer = answer.to_dicts()
    if sparse.issparse(answer):
        answer = answer.toarray()
    if isinstance(answer, np.ndarray | np.generic):
        answer = answer.tolist()
    if hasattr(answer, "items"):
        answer = list(answer.items())
    return [leaf for part in answer for leaf in flat(part)] if isinstance(answer, list | tuple) else [answer]


if __name__ == "__main__":
    (folder := SAVED / f"format-{VERSION}").mkdir(parents=True, exist_ok=True)
    for name, example in EXAMPLES.items():
        if not (folder / f"{name}.markova").exists():
            built(name).save(folder / f"{name}.markova")
            (folder / f"{name}.json").write_text(json.dumps(flat(example.ask(built(name)))) + "\n")
