"""`report` and `plots`: the page of any model or result, from a fixed table of kinds."""

from importlib.resources import files
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from markova import __version__
from markova.data.display import as_html, excerpt, printable
from markova.data.errors import InputError
from markova.data.files import PathLike, write_text
from markova.data.forks import check_polars
from markova.reports.figures import NARROW, WIDE, drawn, svg
from markova.reports.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each names a function from the subject and its data, which may be None, to a Page.
_PAGES = {
    "Aligner": "aligner:page",
    "Attribution": "attribution:page",
    "BayesNet": "graphical:page",
    "CRF": "crf:page",
    "ContextMixture": "tolerant:page",
    "ContinuousChain": "continuous:page",
    "Draws": "mcmc:page",
    "GridField": "graphical:page",
    "HMM": "hmm:page",
    "HierarchicalHMM": "hierarchy:page",
    "HigherOrderChain": "higher_order:page",
    "Inference": "graphical:page",
    "MDP": "mdp:page",
    "MDPLearning": "mdp_learning:page",
    "MDPSolution": "mdp:page",
    "MarkovChain": "chain:page",
    "MarkovField": "graphical:page",
    "NGram": "ngram:page",
    "POMDP": "pomdp:page",
    "POMDPSolution": "pomdp:page",
    "Pinyin": "pinyin:page",
    "Ranking": "ranking:page",
    "Recognizer": "speech:page",
    "RewardProcess": "mdp_reward_process:page",
    "Segmenter": "segmenter:page",
    "SequenceClassifier": "classifier:page",
    "Tagger": "tagger:page",
    "TolerantModel": "tolerant:page",
}


def report(subject: Any, path: PathLike, *, data: Any = None) -> None:
    """Write one self-contained HTML page about a model or a result. With `data` it checks the model too."""
    write_text(path, rendered(page_of(subject, data)))


def plots(subject: Any, *, data: Any = None) -> "dict[str, Figure]":
    """The report's plots by name, as Matplotlib figures to show, change or save."""
    return {plot.name: drawn(plot, WIDE if plot.wide else NARROW) for plot in page_of(subject, data).plots}


def page_of(subject: Any, data: Any = None) -> Page:
    """The page of a model or a result."""
    if isinstance(subject, Page):
        return subject
    check_polars()
    kind = getattr(type(subject), "kind", None)
    if kind is None and "removal_effect" in getattr(subject, "columns", ()):
        kind = "Attribution"  # the one result that is a plain frame
    if kind not in _PAGES:
        raise InputError(f"A report needs a Markova model or result, not a {type(subject).__name__}.")
    return resolve_name(f"markova.reports.{_PAGES[kind]}")(subject, data)


def rendered(page: Page) -> str:
    """A page as HTML."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    template = environment.from_string(files(__package__).joinpath("page.html.jinja").read_text("utf-8"))
    return template.render(
        page=page,
        version=__version__,
        kind=lambda block: type(block).__name__,
        svg=lambda plot, wide: Markup(svg(plot, WIDE if wide else NARROW)),
        table=lambda block: Markup(as_html(excerpt(block.frame, block.rows, block.columns, 80))),
    )
