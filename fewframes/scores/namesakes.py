"""What is added to a series' name. The dashboard shares this with the report, and so it needs no NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

from fewframes.config.wording import assignments

_USUAL_SETTINGS_IN_A_NAME = 3


def with_additions(name: str, *additions: str) -> str:
    """Such as `dqn (n_step=3, ale-py 0.12.1)`. Empty additions are passed over."""
    return f"{name} ({', '.join(filter(None, additions))})" if any(additions) else name


def divergence_mark(runs: int) -> str:
    """What follows a series' name where it is ranked. It needs no caption, so it survives when a figure is copied."""
    return f" [{runs} diverged]" if runs else ""


def telling_settings(definitions: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each series' settings, those in which they differ, as in `n_step=3`: a few if these are enough, or all."""
    keys = dict.fromkeys(key for settings in definitions for key in settings)
    differing = [key for key in keys if any(settings.get(key) != definitions[0].get(key) for settings in definitions)]
    # A setting that only one runtime has says nothing beside the runtime itself.
    common = [key for key in differing if all(key in settings for settings in definitions)]

    def spelt(shown: list[str]) -> list[str]:
        return [assignments({key: settings[key] for key in shown if key in settings}) for settings in definitions]

    brief = spelt(common[:_USUAL_SETTINGS_IN_A_NAME])
    return brief if len(set(brief)) == len(brief) else spelt(differing)
