"""Rates and counts with decimal prefixes, as vendors publish them."""

_PREFIXES = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


def format_amount(amount: float, unit: str) -> str:
    """`2.1 GFLOP`"""
    scale, prefix = next((pair for pair in _PREFIXES if amount >= pair[0] * 0.9995), (1.0, ""))
    return f"{amount / scale:.3g} {prefix}{unit}"


def format_rate(rate: float, unit: str) -> str:
    """`3.07 TB/s`"""
    return f"{format_amount(rate, unit)}/s"


def format_share(share: float) -> str:
    """`77%`, `0.42%`"""
    return f"{share:.0%}" if share >= 0.01 else "under 0.01%" if 0 < share < 1e-4 else f"{100 * share:.2g}%"
