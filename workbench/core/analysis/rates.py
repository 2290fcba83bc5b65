"""Rates and counts with decimal prefixes, as vendors publish them."""

_PREFIXES = ((1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


def format_amount(amount: float, unit: str) -> str:
    """`2.1 GFLOP`"""
    scale, prefix = next((pair for pair in _PREFIXES if amount >= pair[0] * 0.9995), (1.0, ""))
    return f"{amount / scale:.3g} {prefix}{unit}"


def format_rate(rate: float, unit: str) -> str:
    """`3.07 TB/s`"""
    return f"{format_amount(rate, unit)}/s"
