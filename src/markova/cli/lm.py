"""`markova lm`: n-gram models, and the profiles of adaptive ones."""

from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import App

from markova.cli.answer import Answer
from markova.cli.cluster import Cluster
from markova.cli.options import File, Outputs, Printing, Reporting, items, opened_model, options
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    from markova.text import NGram

Split = Literal["words", "characters"]

lm = App("lm", help="Train and use language models, and profile DNA.")


@options("Output")
class Training(Outputs):
    """A trained model can also be written for other programs."""

    arpa: Path | None = None
    """Write the model in the ARPA format."""


@lm.command(sort_key=0)
def train(
    file: File,
    /,
    *,
    order: int = 3,
    split: Split | None = None,
    smoothing: Literal["kneser-ney", "witten-bell", "additive"] = "kneser-ney",
    prior: float | None = None,
    prune: tuple[str, ...] = (),
    vocabulary: Path | None = None,
    commonest: int | None = None,
    test: Path | None = None,
    cluster: Cluster = Cluster(),
    outputs: Training = Training(),
) -> Answer:
    """Train an n-gram model.

    Args:
        file: Text with a sentence a line, or FASTA, gzipped or not.
        order: The longest n-grams' length.
        split: What a token is. Words by default, and letters in FASTA.
        smoothing: How unseen n-grams get their share.
        prior: The imagined count of additive smoothing.
        prune: Drop n-grams that occur at most so often: one count, or one an order, such as 0,1,2.
        vocabulary: A file of the tokens to know. The rest become <unk>.
        commonest: Know only so many of the commonest tokens.
        test: Other text, on which to measure the perplexity.
    """
    from markova.reports.ngram import figures, findings
    from markova.text import NGram
    from markova.text.corpus import corpus_of
    from markova.text.sentences import Sentences

    if vocabulary and commonest is not None:
        raise InputError("Give only one of --vocabulary and --commonest.")
    if not all(count.isdecimal() for count in items(prune)):
        raise InputError("--prune takes whole numbers, such as 1 or 0,1,2.")
    counts = [int(count) for count in items(prune)] or [0]
    corpus = cluster.sent(corpus_of(file, split, stream=bool(cluster.scheduler)))
    split = corpus.only([0]).each(attrgetter("split"))[0]
    held = Sentences.of(test, split) if test else None
    model = NGram.fit(
        corpus,
        order=order,
        smoothing=smoothing,
        prior=prior,
        prune=counts if len(counts) > 1 else counts[0],
        vocabulary=Sentences.of(vocabulary, split).found if vocabulary else commonest,
    )
    scored = model._scored(held) if held else None
    if outputs.arpa:
        model.write(outputs.arpa)
    names = ("order", "split", "smoothing", "sizes", "discounts")
    kept = [] if outputs.save or outputs.arpa else ["To keep the model, add --save FILE or --arpa FILE."]
    return Answer(
        headline=model._headline(),
        findings=findings(model, scored) + kept,
        tables={"By order": model.summary()},
        json=lambda: {name: getattr(model, name) for name in names} | (figures(scored) if scored else {}),
        rows=model.summary,
        model=model,
        data=held,
    )


@lm.command(sort_key=1)
def score(
    model: Path,
    file: File,
    /,
    *,
    tokens: bool = False,
    split: Split | None = None,
    outputs: Reporting = Reporting(),
) -> Answer:
    """Score text with an n-gram model. Logarithms are natural.

    Args:
        model: A saved model or an ARPA file.
        file: Text with a sentence a line, or FASTA.
        tokens: Give a row a token in --output, in place of a row a sentence.
        split: What a token of an ARPA file is. Words by default.
    """
    from markova.reports.ngram import figures, sentence_rows, text_findings, token_rows

    ngram = opened_ngram(model, split)
    scored = ngram._scored(file)
    return Answer(
        headline=ngram._headline(),
        findings=text_findings(scored),
        json=lambda: figures(scored) | {"scores": scored.totals},
        rows=lambda: token_rows(ngram, scored) if tokens else sentence_rows(scored),
        model=ngram,
        data=scored.sentences,
    )


@lm.command(sort_key=2)
def generate(
    model: Path,
    /,
    *,
    prompt: str = "",
    count: int = 1,
    temperature: float = 1.0,
    longest: int = 200,
    seed: int | None = None,
    split: Split | None = None,
    outputs: Printing = Printing(),
) -> Answer:
    """Print sentences from an n-gram model.

    Args:
        model: A saved model or an ARPA file.
        prompt: How each sentence begins.
        count: How many sentences to make.
        temperature: Below 1 favours probable tokens, and 0 always takes the best.
        longest: The most tokens to add.
        seed: Makes the text repeatable.
        split: What a token of an ARPA file is. Words by default.
    """
    from markova.data.arrays import as_count, as_generator
    from markova.data.display import frame_of, printable

    ngram, generator = opened_ngram(model, split), as_generator(seed)
    sentences = [
        ngram.generate(prompt, temperature=temperature, longest=longest, seed=generator)
        for _ in range(as_count(count, "--count", 1))
    ]
    return Answer(
        headline=f"Made {counted(count, 'sentence')}.",
        json=lambda: {"sentences": sentences},
        rows=lambda: frame_of({"sentence": sentences}),
        text=lambda: map(printable, sentences),
    )


@lm.command(sort_key=3)
def profile(
    file: File,
    /,
    *,
    given: Path | None = None,
    model: Path | None = None,
    order: int | None = None,
    tolerance: int = 0,
    inverted: bool = False,
    window: int | None = None,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Measure the bits along DNA or text with adaptive models. Repeats show as valleys.

    Args:
        file: FASTA or text, gzipped or not.
        given: Another file to read first. The bits are then what the file adds to it.
        model: A saved ContextMixture or TolerantModel. By default, the preset for DNA or for text.
        order: Use a single model, with contexts of this length.
        tolerance: How many substitutions that model's context survives.
        inverted: Let that model count the other strand too.
        window: The symbols in a row of --output and --json. By default there are about 1,000 rows.
    """
    from markova.data.arrays import as_count
    from markova.reports.tolerant import figures, findings, page_of_pass, windows
    from markova.text.tolerant.model import Adaptive, ContextMixture, TolerantModel
    from markova.text.tolerant.symbols import DNA, Strings, alphabet_of

    if (model and order is not None) or (order is None and (tolerance or inverted)):
        raise InputError("--tolerance and --inverted need --order, which cannot go with --model.")
    window = None if window is None else as_count(window, "--window", 1)
    strings, reference = Strings.of(file), Strings.of(given) if given else None
    adaptive: Adaptive
    if model:
        adaptive = opened_model(model, "ContextMixture", "TolerantModel")
    elif order is not None:
        adaptive = TolerantModel(order, tolerance=tolerance, inverted=inverted)
    else:
        is_dna = tuple(alphabet_of([strings, reference] if reference else [strings])) == DNA
        adaptive = ContextMixture.dna() if is_dna else ContextMixture.text()
    coded = adaptive._coded(strings, reference)
    return Answer(
        headline=adaptive._headline(),
        findings=findings(coded, given.name if given else None),
        json=lambda: figures(coded) | {"profile": windows(coded, window)},
        rows=lambda: windows(coded, window),
        model=adaptive,
        page=lambda: page_of_pass(adaptive, coded, given.name if given else None),
    )


def opened_ngram(file: Path, split: Split | None = None) -> "NGram":
    """The n-gram model in a saved or an ARPA file."""
    from markova.data.files import is_saved_model
    from markova.text import NGram

    model: NGram = (
        opened_model(file, "NGram") if is_saved_model(file) else NGram.read(file, split=split or "words")
    )
    if split not in (None, model.split):
        raise InputError(f"{file.name} is a model of {model.split}, so it cannot take --split {split}.")
    return model
