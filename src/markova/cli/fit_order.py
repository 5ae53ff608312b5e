"""`markova fit --order`."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from markova.cli.answer import Answer, with_columns
from markova.cli.cluster import checkable
from markova.cli.fit_chain import TAKES, labelled
from markova.cli.options import Common, options
from markova.data.errors import InputError

if TYPE_CHECKING:
    from markova.data.sequences import Sequences


@options("Higher-order chain")
class Order:
    """The options of this kind of model. The first chooses it."""

    takes: ClassVar[tuple[str, ...]] = TAKES  # the fields of Common that it understands

    order: str | None = None
    """How many past states the next depends on: a number, auto, or variable."""
    max_order: int | None = None
    """The highest order that auto or variable considers."""
    criterion: Literal["bic", "aic"] | None = None
    """What auto or variable chooses by; bic by default."""

    def fit(self, data: "Sequences", common: Common) -> Answer:
        """Fit the chain, and say what its memory is worth."""
        import numpy as np
        import polars as pl

        from markova.chain.higher_order import HigherOrderChain
        from markova.reports.higher_order import findings

        if data.covariate_names:
            raise InputError("A higher-order chain has no covariates. They go with --hidden or --continuous.")
        text = (self.order or "").lower()
        order: Any = int(text) if text.isdecimal() else text
        choice: dict[str, Any] = {"max_order": self.max_order, "criterion": self.criterion or "bic"}
        chain = HigherOrderChain.fit(
            data, order=order, prior=common.prior, **choice, **labelled(data, common)
        )
        assert chain.fitting is not None
        figures, orders = chain.fitting.figures(), chain.orders

        def rows() -> pl.DataFrame:
            chances = np.exp(chain.score(data) if data.single else np.concatenate(chain.score(data)))
            return with_columns(data, {"probability": chances}).with_columns(pl.last().fill_nan(None))

        def everything() -> dict[str, Any]:
            laws = {"contexts": chain.contexts, "transitions": chain.transitions}
            return {
                "states": chain.states,
                "order": chain.order,
                **laws,
                "fitting": figures,
                "orders": orders,
            }

        return Answer(
            headline=chain._headline(),
            findings=findings(chain),
            tables=({} if orders is None else {"Orders": orders})
            | {"The commonest contexts": chain._preview()},
            json=everything,
            rows=rows,
            model=chain,
            data=checkable(data),
        )
