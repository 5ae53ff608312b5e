"""`markova fit --continuous`."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from markova.cli.answer import Answer
from markova.cli.options import Common, as_label, as_labels, items, options
from markova.data.errors import InputError, quoted

if TYPE_CHECKING:
    from markova.data.labels import Labels
    from markova.data.sequences import Sequences


@options("Continuous-time chain")
class Continuous:
    """The options of this kind of model. The first chooses it."""

    takes: ClassVar[tuple[str, ...]] = ("states", "absorbing", "seed")  # the fields of Common it understands

    continuous: bool = False
    """Fit rates of moving, from --time. Needs --observed."""
    observed: Literal["panel", "jumps"] | None = None
    """Whether the state was seen only at visits (panel), or every change is a row (jumps)."""
    allowed: tuple[str, ...] = ()
    """The moves that can happen, such as well:ill,ill:dead."""
    exact: tuple[str, ...] = ()
    """States of a panel whose every entry is recorded at its time, such as death."""
    censored: tuple[str, ...] = ()
    """A value that stands for one of several states, such as alive=well,ill."""
    unit: str | None = None
    """What the rates are per, from second to year. Dates need it."""

    def fit(self, data: "Sequences", common: Common) -> Answer:
        """Fit the rates, and say what they mean."""
        from markova.chain.continuous import ContinuousChain
        from markova.reports.continuous import findings, tables

        found = data.encode()[1]
        chain = ContinuousChain.fit(
            data,
            observed=self.observed,
            allowed=[_move(text, found) for text in items(self.allowed)] or None,
            exact=as_labels(self.exact, found),
            censored=dict(_censoring(text, found) for text in self.censored),
            absorbing=as_labels(common.absorbing, found),
            states=as_labels(common.states, found) or None,
            unit=self.unit,
        )

        def everything() -> dict[str, Any]:
            assert chain.fitting is not None
            parts = {
                name: getattr(chain, name)
                for name in ("states", "rates", "standard_errors", "unit", "unseen")
            }
            tables = {"summary": chain.summary(), "hazard_ratios": chain.hazard_ratios()}
            return parts | tables | {"sojourn_time": chain.sojourn_time(), "fitting": chain.fitting.figures()}

        return Answer(
            headline=chain._headline(),
            findings=findings(chain),
            tables=tables(chain),
            json=everything,
            rows=chain.summary,
            model=chain,
            data=data,
        )


def _move(text: str, found: "Labels") -> tuple[Any, Any]:
    """from:to or from>to. A state's name may hold either sign, so a cut into two known states wins."""
    cuts = [
        (as_label(text[:at].strip(), found), as_label(text[at + 1 :].strip(), found))
        for at, mark in enumerate(text)
        if mark in ":>"
    ]
    if not cuts:
        raise InputError(f"--allowed takes moves such as well:ill, not {quoted(text)}.")
    return max(cuts, key=lambda cut: sum(state in found for state in cut))


def _censoring(text: str, found: "Labels") -> tuple[Any, list[Any]]:
    value, _, states = text.partition("=")
    if not states:
        raise InputError(
            f"--censored takes a value and its states, such as alive=well,ill, not {quoted(text)}."
        )
    return as_label(value, found), as_labels([states], found)
