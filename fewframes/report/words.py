"""The report's sentences, which are the macros of templates/words/*.jinja.

`say(record)` words a record with the macro that has its class's name, and `words.NAME(...)` calls any macro. The
templates have both. A line break there, with the indentation around it, is one space; `{%-` and `{{-` join without one.
"""

import math
import re
from collections.abc import Callable, Iterable, Sized
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Macro

from fewframes.analysis import published
from fewframes.analysis.records import Label, Scope
from fewframes.analysis.selection import seeds_in_words
from fewframes.analysis.statistics import Estimate
from fewframes.analysis.statistics.aggregates import STATISTIC_NAMES, TESTED_STATISTIC
from fewframes.analysis.statistics.power import POWER
from fewframes.analysis.statistics.verdicts import Verdict
from fewframes.analysis.sweeps import runs_in_words
from fewframes.config.wording import assignments, counted, listed, setting_text, short_number
from fewframes.report.paper.citations import cite
from fewframes.report.tables import Number, capitalized, rounded, rounded_anchors, rounded_bound, rounded_ratio
from fewframes.scores.grouping import grouped
from fewframes.scores.names import divergence_mark
from fewframes.scores.scales import BEST_SERIES, HUMAN_SCALE
from fewframes.scores.series import SCORE_RULE


class _Words:
    def __getattr__(self, name: str) -> Callable[..., str]:
        if name not in _macros():
            raise AttributeError(f"No file in templates/words has a macro {name}.")
        return lambda *values, **named_values: _in_one_line(_macros()[name](*values, **named_values))


words = _Words()


def say(record: object) -> str:
    return getattr(words, type(record).__name__)(record)


def _in_one_line(text: str) -> str:
    return re.sub(r" *\n[ \n]*", " ", text).strip(" ")


def _worded(items: Iterable[Any], caller: Macro) -> list[str]:
    """The body of a `{% call(...) %}` block for each item. A tuple fills several parameters."""
    return [_in_one_line(caller(*item) if isinstance(item, tuple) else caller(item)) for item in items]


def _each(items: Iterable[Any], most: int = 12, *, caller: Macro) -> str:
    """As `a, b and c`."""
    return listed(_worded(items, caller), most)


def _clauses(items: Iterable[Any], most: int | None = None, more: str = "", *, caller: Macro) -> str:
    """As `a; b; c`. `more` stands for those past the first `most`."""
    everything = list(items)
    clauses = _worded(everything[:most], caller)
    return "; ".join([*clauses, more] if more and len(clauses) < len(everything) else clauses)


def _by_first(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Any, list[Any]]]:
    return [(same[0][0], [second for _, second in same]) for same in grouped(pairs, lambda pair: pair[0])]


def _spoken(scope: Scope, has_one_regime: bool) -> Scope:
    """A sentence need not name the regime if the report has no other."""
    return replace(scope, regime="") if has_one_regime else scope


def _counted(things: int | Sized, noun: str) -> str:
    return counted(len(things) if isinstance(things, Sized) else things, noun)


@cache
def _macros() -> dict[str, Macro]:
    # The result is plain text, which the page escapes.
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates") / "words"),
        undefined=jinja2.StrictUndefined,
        optimized=False,  # Compiling takes far longer than running.
    )
    environment.tests["known"] = lambda value: not math.isnan(value)
    environment.tests["finite"] = math.isfinite
    environment.filters.update(
        assignments=assignments,
        capitalized=capitalized,
        counted=_counted,
        say=say,
        setting_text=setting_text,
        short_number=short_number,
    )
    environment.globals.update(
        BEST_SERIES=BEST_SERIES,
        HUMAN_SCALE=HUMAN_SCALE,
        POWER=POWER,
        SCORE_RULE=SCORE_RULE,
        STATISTIC_NAMES=STATISTIC_NAMES,
        TESTED_STATISTIC=TESTED_STATISTIC,
        Label=Label,
        Number=Number,
        Verdict=Verdict,
        by_first=_by_first,
        cite=cite,
        clauses=_clauses,
        divergence_mark=divergence_mark,
        each=_each,
        listed=listed,
        number=lambda value, decimals=4: Number(Estimate(value), decimals),
        published=published,
        rounded=rounded,
        rounded_anchors=rounded_anchors,
        rounded_bound=rounded_bound,
        rounded_ratio=rounded_ratio,
        runs_in_words=runs_in_words,
        seeds_in_words=seeds_in_words,
        spoken=_spoken,
        words=words,
        zip=zip,
    )
    macros: dict[str, Macro] = {}
    for file in environment.list_templates(extensions=["jinja"]):
        own = {
            name: value
            for name, value in vars(environment.get_template(file).module).items()
            if isinstance(value, Macro)
        }
        assert own.keys().isdisjoint(macros), f"{file} repeats the macros {own.keys() & macros.keys()}."
        macros |= own
    return macros
