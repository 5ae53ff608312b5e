"""Attribution: how much of the conversions each marketing channel has earned."""

from markova.chain.attribution.credit import Attribution, attribution

__all__ = ["Attribution", "attribution"]
