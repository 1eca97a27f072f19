"""Lists, counts, sizes and durations as they stand in a sentence."""

import math
from collections.abc import Iterable, Mapping
from typing import Any


def listed(items: Iterable[object], most: int = 12) -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"


def short_number(number: float) -> str:
    """2500 is 2.5K and 50,000,000 is 50M."""
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(number) >= size:
            return f"{number / size:g}{letter}"
    return f"{number:g}"


def two_digits(value: float, is_upper: bool | None, fewest_decimals: int = 2) -> tuple[float, int]:
    """The rounded value, and its decimals. A bound, which has an `is_upper`, is rounded outwards to stay true."""
    decimals = min(6, max(fewest_decimals, 1 - math.floor(math.log10(abs(value))) if value else 0))
    scaled = round(value * 10**decimals, 6)
    whole = round(scaled) if is_upper is None else math.ceil(scaled) if is_upper else math.floor(scaled)
    return whole / 10**decimals, decimals


def setting_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={setting_text(value)}" for key, value in settings.items())


def release_text(versions: Mapping[str, str]) -> str:
    """Packages with their versions, as in `gymnasium 1.4.0, minigrid 3.0.0`."""
    return ", ".join(f"{package} {version}" for package, version in sorted(versions.items()))


def format_bytes(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def format_duration(seconds: float) -> str:
    """Two units at most: `45s`, `12m05s`, `3h20m`, `2d04h`."""
    minutes, secs = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d{hours:02}h"
    if hours:
        return f"{hours}h{minutes:02}m"
    return f"{minutes}m{secs:02}s" if minutes else f"{secs}s"


def format_decimals(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0:.{decimals}f}"  # Adding 0 drops the sign of -0.0.


def format_score(mean_return: float) -> str:
    """Two decimals, or more where those would show a score as 0."""
    return f"{mean_return:{'.2g' if 0 < abs(mean_return) < 0.1 else ',.2f'}}"


def describe_normalized(human_normalized: float | None) -> str:
    """What follows a score. Empty for a game without a human score."""
    return "" if human_normalized is None else f", human-normalized {format_decimals(human_normalized, 3)}"


def format_rate(per_second: float) -> str:
    """One update of a large agent may take a minute."""
    return f"{per_second:.2g}" if 0 < per_second < 0.1 else f"{per_second:,.1f}"
