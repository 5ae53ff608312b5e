"""Chinese word segmentation and pinyin input."""

from functools import partial

import markova as mk
from benchmarks.harness import SHARED, Job
from markova.text.segmenter.corpus import Agreement, as_segmented


def jobs():
    import rjieba

    segmenter, gold = mk.text.Segmenter.default(), as_segmented(SHARED / "text/zh/pku_test_gold.txt.gz")
    lines = ["".join(words) for words in gold]
    text = "".join(lines)

    def f1(found):
        return Agreement.of(gold, found if isinstance(found[0], list) else [found], ()).figures()["f1"]

    def no_worse(ours, theirs):
        return f1(ours) >= f1(theirs)

    def one_by_one(cut):
        return [cut(line) for line in lines]

    def on_one_thread():
        with mk.threads(1):
            return segmenter.cut(text)

    whole, apart = {"rjieba": partial(rjieba.cut, text)}, {"rjieba": partial(one_by_one, rjieba.cut)}
    yield Job("Segment the PKU test, as one text", partial(segmenter.cut, text), whole, no_worse)
    yield Job("The same, on one thread", on_one_thread, whole, no_worse)
    yield Job(f"Segment it as a list of {len(lines):,} lines", partial(segmenter.cut, lines), apart, no_worse)
    yield Job("Segment it with a call a line", partial(one_by_one, segmenter.cut), apart, no_worse)
    yield from _pinyin()


def _pinyin():
    import Pinyin2Hanzi as peer

    from markova.text.pinyin.scoring import Marked, as_examples

    typed, gold = as_examples(SHARED / "text/zh/pinyin_gsdsimp_test.tsv")
    default = mk.text.Pinyin.default()
    fitted = mk.text.Pinyin.fit(SHARED / "text/zh/peoples_daily_199801.txt.gz")
    parameters = peer.DefaultDagParams()

    def theirs(n):
        runs = ([peer.simplify_pinyin(syllable) for syllable in run.split()] for run in typed)
        return [
            ["".join(each.path) for each in peer.dag(parameters, run, path_num=n, log=True)] for run in runs
        ]

    def no_worse(*sides):
        ours, other = (Marked(typed, gold, ["".join(own[:1]) for own in side]).figures() for side in sides)
        return ours["characters"] >= other["characters"]

    def one_by_one(method, n):
        return [method.convert(run, n=n) for run in typed]

    for name, ours, n in [
        ("default, as a list", partial(default.convert, typed, n=1), 1),
        ("default, a call a run", partial(one_by_one, default, 1), 1),
        ("fitted, a call a run", partial(one_by_one, fitted, 1), 1),
        ("fitted, five best", partial(one_by_one, fitted, 5), 5),
    ]:
        yield Job(f"Pinyin, a run: {name}", ours, {"Pinyin2Hanzi dag": partial(theirs, n)}, no_worse, len)
