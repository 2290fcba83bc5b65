"""Numbers as people read them."""

from collections.abc import Iterable

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_SIZE_UNITS = ((2**40, "TiB"), (2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"))


def _digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def time_unit(seconds: float) -> tuple[float, str]:
    """The scale and name of the unit that suits a time."""
    return next((unit for unit in _TIME_UNITS if seconds >= unit[0] * 0.9995), _TIME_UNITS[-1])


def format_seconds(seconds: float) -> str:
    """`41.2 µs`"""
    scale, name = time_unit(seconds)
    return f"{_digits(seconds / scale)} {name}" if seconds else "0 s"


def format_bytes(size: float) -> str:
    """`80 GiB`"""
    scale, name = next((unit for unit in _SIZE_UNITS if size >= unit[0]), (1, "B"))
    return f"{_digits(size / scale)} {name}"


def format_range(sizes: Iterable[int]) -> str:
    """`1024 × 768`"""
    return " × ".join(map(str, sizes))


def plural(count: int, noun: str) -> str:
    """`1 argument`, `1,024 arguments`"""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
