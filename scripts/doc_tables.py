"""Writes the manual's tables of settings, limits, regimes and algorithms: scripts/run python scripts/doc_tables.py

Each goes between `<!-- generated:NAME ARGUMENT... -->` and `<!-- end -->`, in whichever page has those lines.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from fewframes.actors.acting import MAX_CARRY_BYTES, MAX_EVALUATION_CARRY_BYTES
from fewframes.agents.completion import MAX_EXTRAS_BYTES
from fewframes.analysis import limits as report_limits
from fewframes.analysis.statistics.bootstrap import MOST_RESAMPLES
from fewframes.config import analysis_plan, limits
from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.declarations import Role
from fewframes.config.families.q_learning import Q_LEARNING
from fewframes.config.regimes import REGIME_SUMMARIES, REGIMES
from fewframes.config.resolve import resolve
from fewframes.config.seeds import MAX_LISTED_SEEDS
from fewframes.config.settings import FAMILIES, ROLES, Settings
from fewframes.config.wording import setting_text
from fewframes.environments.spaces import MAX_ACTIONS
from fewframes.replay.weighting import MAX_HALF_LIVES
from fewframes.scores.importers.content import MAX_NESTING
from fewframes.scores.importers.files import MAX_CELLS, MAX_MEGABYTES
from fewframes.scores.importers.grids import MAX_MARKDOWN_CHARACTERS

DOCS = Path(__file__).parents[1] / "docs"
_DEFAULTS = REGIMES["100k"]
_ROLE_RULES = {
    Role.LEARNING: "These decide what an agent learns. Runs that differ in one are never pooled, unless it is `game` or"
    "\n`seed`.",
    Role.PROTOCOL: "These decide how a score is measured. Runs that differ in one are never pooled.",
    Role.RECORDING: "These decide what is recorded during training. Runs that differ in them are still pooled. They "
    "cannot\nchange when a run resumes.",
    Role.OPERATIONAL: "These are the only settings that may change when a run resumes. The new value is stored, except "
    "for\n`device` and `isolate`, which apply to one start.",
}
_LIMITS = {
    "A run": {
        "Steps, updates, or the seed": limits.MAX_COUNT,
        "Evaluations": limits.MAX_EVALUATIONS,
        "Steps in an evaluation": limits.MAX_EVAL_STEPS,
        "Steps in the replay": limits.MAX_REPLAY_STEPS,
        "Checkpoints": limits.MAX_CHECKPOINTS,
        "Resets": limits.MAX_RESETS,
        "Rows of `train.jsonl`": limits.MAX_LOG_ROWS,
        "Rounds of updates": limits.MAX_ROUNDS,
        "`steps` divided by a plugin's `recency_half_life_steps`": MAX_HALF_LIVES,
        "Actors": limits.MAX_ACTORS,
        "Actions": MAX_ACTIONS,
        "Characters in a setting's value": limits.MAX_VALUE_LENGTH,
        "Arguments in `env_kwargs`": limits.MAX_ENV_KWARGS,
        "Levels of lists and tables in one argument": limits.MAX_VALUE_DEPTH,
        "Bytes in `--variant`": limits.MAX_NAME_BYTES,
        "Seeds in `--seeds`": MAX_LISTED_SEEDS,
    },
    "A plugin": {
        "Bytes in a carry": MAX_CARRY_BYTES,
        "Bytes in a carry during evaluation": MAX_EVALUATION_CARRY_BYTES,
        "Bytes in one item's extras": MAX_EXTRAS_BYTES,
    },
    "A study": {
        "Runs": limits.MAX_RUNS,
        "Series": limits.MAX_SERIES,
        "Combinations in a sweep": limits.MAX_SWEEP_POINTS,
        "`--jobs`": limits.MAX_JOBS,
        "Runs in a stack": limits.MAX_STACK,
        "Pairs in `[analysis]`": analysis_plan.MAX_PAIRS,
        "Budgets in `[analysis]`": analysis_plan.MAX_BUDGETS,
        "Looks in `[analysis]`": analysis_plan.MAX_LOOKS,
    },
    "A study file": {
        "Bytes": limits.MAX_STUDY_FILE_BYTES,
        "Bytes in its name": limits.MAX_NAME_BYTES,
        "Keys in a table": limits.MAX_TABLE_KEYS,
        "Parts in a dotted key": limits.MAX_KEY_PARTS,
    },
    "A score file": {
        "MB, unpacked": MAX_MEGABYTES,
        "Cells": MAX_CELLS,
        "Levels of JSON": MAX_NESTING,
        "Characters of Markdown": MAX_MARKDOWN_CHARACTERS,
    },
    "A report": {
        "Series": report_limits.MOST_SERIES,
        "Games": report_limits.MOST_GAMES,
        "Budgets": report_limits.MOST_COMPARISONS,
        "Characters in a name": report_limits.MOST_NAME_CHARACTERS,
        "Tests of the probability of improvement": report_limits.MOST_RANK_TESTS,
        "Values of `--series`": report_limits.MOST_PAPER_SERIES,
        "`resamples=`, in Python": MOST_RESAMPLES,
    },
    "A video": {"Seconds of GIF": limits.MAX_GIF_SECONDS, "Seconds of MP4": limits.MAX_MP4_SECONDS},
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |\n" for row in (header, *rows))
    return first + "|---" * len(header) + "|\n" + "".join(rest)


def _value(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else setting_text(value)


def _setting_row(name: str) -> tuple[str, str, str, str]:
    field = Settings.model_fields[name]
    meaning = (field.description or "").removesuffix(".")
    if get_origin(field.annotation) is Literal:
        meaning += f" ({', '.join(f'`{choice}`' for choice in get_args(field.annotation))})"
    families = [family.name for family in FAMILIES.values() if name in family.setting_names]
    only_for = "" if len(families) in (0, len(FAMILIES)) else ", ".join(families)
    return f"`{name}`", _value(_DEFAULTS.get(name, "")), only_for, meaning


def settings_tables() -> str:
    return "\n".join(
        f"### {role.value.capitalize()}\n\n{rule}\n\n"
        + table(
            ("Setting", "Value", "Only for", "Meaning"), (_setting_row(name) for name in ROLES if ROLES[name] is role)
        )
        for role, rule in _ROLE_RULES.items()
    )


def limits_table() -> str:
    rows = (
        ("" if index else subject, what, f"{most:,}")
        for subject, own in _LIMITS.items()
        for index, (what, most) in enumerate(own.items())
    )
    return table(("In", "What", "At most"), rows)


def _side_by_side(base_name: str, base: Mapping[str, Any], columns: Mapping[str, Mapping[str, Any]]) -> str:
    """The settings in which any column departs from the base. A cell is empty where it does not."""
    rows = []
    for key, value in base.items():
        cells = ["" if column.get(key, value) == value else _value(column[key]) for column in columns.values()]
        if any(cells):
            rows.append((f"`{key}`", _value(value), *cells))
    return table(("Setting", *(f"`{name}`" for name in (base_name, *columns))), rows)


def regimes_tables() -> str:
    summaries = "".join(f"- `{name}`: {summary}.\n" for name, summary in REGIME_SUMMARIES.items())
    others = {name: values for name, values in REGIMES.items() if name != "100k"}
    return f"{summaries}\n{_side_by_side('100k', _DEFAULTS, others)}"


def algorithms_list() -> str:
    return "".join(f"- `{name}`: {algorithm.summary}.\n" for name, algorithm in ALGORITHMS.items())


def _resolved(regime: str, names: Sequence[str]) -> dict[str, Mapping[str, Any]]:
    return {name: resolve(name, "pong", regime=regime).flat() for name in names}


def algorithms_table(regime: str, *names: str) -> str:
    return _side_by_side(regime, REGIMES[regime], _resolved(regime, names))


def changes_table(regime: str, *names: str) -> str:
    """Like `algorithms_table`, without the settings that all these algorithms keep from `100k`."""
    columns, usual = _resolved(regime, names), _resolved("100k", names)
    changed = {
        key: value
        for key, value in REGIMES[regime].items()
        if any(columns[name].get(key) != usual[name].get(key) for name in names)
    }
    return _side_by_side(regime, changed, columns)


def forms_table(*names: str) -> str:
    """The settings of agents that have a small form: their family's own, and the shared ones that they change."""
    runs = {
        f"`{name}`, {form}": resolve(name, game)
        for name in names
        for form, game in (("Atari", "pong"), ("small", "catch"))
    }
    rows = []
    for key, usual in _DEFAULTS.items():
        values = [None if key in run.unmet_needs() else run.flat().get(key) for run in runs.values()]
        if any(value is not None and (value != usual or key not in Q_LEARNING.setting_names) for value in values):
            rows.append((f"`{key}`", *("unused" if value is None else _value(value) for value in values)))
    return table(("Setting", *runs), rows)


TABLES: dict[str, Callable[..., str]] = {
    "settings": settings_tables,
    "limits": limits_table,
    "regimes": regimes_tables,
    "algorithms": algorithms_list,
    "compare": algorithms_table,
    "forms": forms_table,
    "changes": changes_table,
}


def with_current_tables(page: str, tables: Mapping[str, Callable[..., str]] = TABLES, marker: str = "generated") -> str:
    def block(match: re.Match[str]) -> str:
        name, *arguments = match[1].split()
        return f"<!-- {marker}:{match[1]} -->\n\n{tables[name](*arguments)}\n<!-- end -->"

    return re.sub(rf"<!-- {marker}:(.+?) -->\n.*?<!-- end -->", block, page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
