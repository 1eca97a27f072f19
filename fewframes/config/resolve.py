"""From what the user typed to a run's complete settings, or to one message that says what is wrong."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fewframes.config import limits
from fewframes.config.algorithm_row import WRAPPERS, Algorithm
from fewframes.config.algorithms import ALGORITHMS
from fewframes.config.applicability import environment_defaults
from fewframes.config.budget_schedules import check_scored_budgets
from fewframes.config.catalog import Catalog
from fewframes.config.env_kwargs import as_flat_settings, is_env_kwarg, with_change
from fewframes.config.errors import InputError, quoted, unknown
from fewframes.config.imports import launchpad_installed
from fewframes.config.names import check_plain_text
from fewframes.config.regimes import REGIMES
from fewframes.config.runtimes import RUNTIME_TRAITS
from fewframes.config.schedule import USUAL_PHASE
from fewframes.config.settings import Settings, family_in
from fewframes.config.shared_settings import Option
from fewframes.config.supports import SUPPORT_SETTINGS, default_support
from fewframes.config.wrappers import without_options, wrapper_names

DEFAULT_ACTORS = 2
NOT_SETTABLE = frozenset(
    {"algorithm", "agent_family", "game", "regime", "options", "earlier_budgets"}
    | {"initialized_from", "inherited_steps", *WRAPPERS}
)
_INTEGER_OPTION = "its default is an integer. To allow fractions, write the default in `options` as a float, as in 1.0"
_PARTS_FROM_PLUGINS = ("head", "torso", "optimizer")


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Reads `--set KEY=VALUE` flags. The values stay text until each setting's type is known."""
    values: dict[str, str] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals and value):
            raise InputError(f"--set takes KEY=VALUE, such as n_step=3, not {quoted(assignment)}.")
        if values.setdefault(key, value) != value:
            raise InputError(f"{key} is set twice, to {values[key]} and to {value}.")
    return values


def resolve(
    algorithm: str,
    game: str,
    *,
    regime: str = "100k",
    overrides: Mapping[str, Any] | None = None,
    catalog: Catalog | None = None,
    implied: Mapping[str, Any] | None = None,
    **flags: Any,
) -> Settings:
    """A run's settings: the regime's, then those of the algorithm's rows, then the user's choices.

    `flags` are the settings that have a flag of their own, such as `seed`; None means not given. `implied` are those
    that come with the environment, from `fewframes.environments.implied_settings`. A plugin's row may change them.
    One that only the configured environment can tell is a function, which is called with the other settings.
    """
    catalog = catalog or Catalog()
    choices = merge_choices(overrides or {}, flags)
    return _resolve(algorithm, catalog.find_game(game), regime, choices, catalog, implied or {})


def preset_of(settings: Settings, catalog: Catalog | None = None) -> Settings:
    """The settings that the same algorithm, game and regime have when the user changes nothing."""
    return preset_for(settings.algorithm, settings.game, settings.regime, catalog)


def preset_for(algorithm: str, game: str, regime: str, catalog: Catalog | None = None) -> Settings:
    """The same by names. The game need not be registered."""
    return _resolve(algorithm, game, regime, {}, catalog or Catalog(), {})


def provisional_settings(algorithm: str, game: str, overrides: Mapping[str, Any], catalog: Catalog) -> Settings:
    """Enough to make a run's environment before its regime is known: the arguments, the wrappers and their options."""
    lineage, plain = catalog.lineage(algorithm), preset_for("dqn", game, "control")
    values = plain.model_dump() | wrapper_names(lineage)
    options = {key: value for row in lineage for key, value in row.options.items()}
    for changes in (*(row.changes(game, regime="") for row in lineage), merge_choices(overrides, {})):
        _apply({key: value for key, value in changes.items() if key in options or is_env_kwarg(key)}, values, options)
    return validate(values | {"algorithm": lineage[-1].name, "options": options})


def _resolve(
    algorithm: str, game: str, regime: str, choices: Mapping[str, Any], catalog: Catalog, implied: Mapping[str, Any]
) -> Settings:
    lineage = catalog.lineage(algorithm)
    name, regime = lineage[-1].name, regime.strip().lower()
    if regime not in REGIMES:
        raise unknown("regime", regime, REGIMES)
    if regime not in (regimes := catalog.regimes_of(name)):
        raise InputError(f"{name} has no settings for the {regime} regime. Use the regime {' or '.join(regimes)}.")

    values: dict[str, Any] = {"seed": 0, "device": "auto", "isolate": "auto", **REGIMES[regime]}
    if named := [row.family for row in lineage if row.family]:
        values["agent_family"] = named[-1]
    family = family_in(values)
    if parts := [part for row in lineage for part in row.agent_parts if part not in family.plugin_parts]:
        raise InputError(f"{name} is a {family.name} agent, whose `{parts[0]}` a plugin cannot replace.")
    options: dict[str, Option] = {}
    built_in = [row for row in lineage if ALGORITHMS.get(row.name) is row]
    _apply_rows(built_in, game, regime, values, options)
    values |= {key: value for key, value in implied.items() if not callable(value)} | wrapper_names(lineage)
    # Impala's torso fits an image of any size, and is what its algorithm is about.
    values |= environment_defaults(game) | ({"torso": "impala"} if values["torso"] == "impala" else {})
    _apply_rows(lineage[len(built_in) :], game, regime, values, options)
    _apply(choices, values, options)
    chosen = {*choices, *(key for row in lineage for key in row.changes(game, regime))} - options.keys()
    if has_default_support := values["head"] == "categorical" and not chosen & SUPPORT_SETTINGS:
        # A plugin's `reward` has no known bound.
        largest_reward = 0 if any(row.reward for row in lineage) else values["max_abs_reward"]
        values |= default_support(game, regime, largest_reward)
    values.setdefault("runtime", "launchpad" if launchpad_installed() else "embedded")
    values.setdefault(
        "actors", 1 if (traits := RUNTIME_TRAITS.get(values["runtime"])) and traits.takes_turns else DEFAULT_ACTORS
    )

    for part in _PARTS_FROM_PLUGINS:
        is_own = any(_supplies(row, part) for row in lineage)
        if is_own != (values[part] == "custom"):
            article = "no" if not is_own else "an" if part == "optimizer" else "a"
            raise InputError(f"{name} has {article} {part} of its own, so {part} cannot be {values[part]}.")
    if any(row.agent for row in lineage):
        for key in ("scale_rewards", "normalize_observations"):
            if values[key] not in (False, "false"):
                raise InputError(f"{key} is a part of the Q-learning agent, and {name} has an agent of its own.")
    if values["head"] == "custom" and not any(row.loss or row.agent for row in lineage):
        raise InputError(f"{name} has a head of its own, so it needs a loss of its own too.")
    settings = validate(values | {"algorithm": name, "game": game, "regime": regime, "options": options})
    _check_limits(settings, Settings.model_fields)
    if not (family.rounds or any(row.agent for row in lineage)):
        for phase in {phase.name for phase in settings.schedule.phases()} - {USUAL_PHASE}:
            raise InputError(f"{name} has no phase {quoted(phase)}. Its only one is `{USUAL_PHASE}`.")
    check_scored_budgets(settings, catalog)
    own_choices = {*choices, *options, *(key for row in lineage[len(built_in) :] for key in row.changes(game, regime))}
    for key, value in implied.items():
        if callable(value) and key not in SUPPORT_SETTINGS and (key in WRAPPERS or key not in own_choices):
            settings = settings.model_copy(update={key: value(settings)})
    # Rewards that a wrapper changes have no known bound or sign either, and only its trial can tell.
    may_rescale = has_default_support and not settings.scale_rewards and default_support(game, regime, 0)
    if may_rescale and "scale_rewards" not in options and (ask := implied.get("scale_rewards")) and ask(settings):
        return _resolve(algorithm, game, regime, {**choices, "scale_rewards": True}, catalog, implied)
    return settings


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A stored run's settings with these changes. Only a change is held to the limits, so that every run opens."""
    values = settings.model_dump()
    _apply(changes, values, values["options"])
    new = validate(values)
    _check_limits(new, new.differences(settings))
    return new


def _check_limits(settings: Settings, chosen: Container[str]) -> None:
    periodic = (
        ("eval_every_steps", settings.steps, "evaluations", limits.MAX_EVALUATIONS),
        ("log_every_steps", settings.steps, "rows of train.jsonl", limits.MAX_LOG_ROWS),
        ("checkpoint_every_steps", settings.steps, "checkpoints", limits.MAX_CHECKPOINTS),
        ("reset_period_updates", settings.total_updates, "resets", limits.MAX_RESETS),
    )
    for key, span, things, limit in periodic:
        if (period := getattr(settings, key)) and (key in chosen or "steps" in chosen) and span > period * limit:
            raise InputError(
                f"{key}={period} makes {-(-span // period):,} {things} in {settings.steps:,} steps, and a run may "
                f"have up to {limit:,}. Set {key} to at least {-(-span // limit)}."
            )
    if "steps" in chosen or "replay_capacity_steps" in chosen:
        remedy = "Keep fewer with replay_capacity_steps."
        limits.check_limit(settings.replay_items, "steps to keep", "a replay", limits.MAX_REPLAY_STEPS, remedy)
    if "eval_steps" in chosen:
        limits.check_limit(settings.eval_steps, "steps", "an evaluation", limits.MAX_EVAL_STEPS, "Lower eval_steps.")


def validate(values: Mapping[str, Any]) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise InputError(first["msg"].removeprefix("Value error, ")) from None
        if first["type"] == "missing":
            raise InputError(f"The setting {first['loc'][0]} is missing.") from None
        raise _impossible(str(first["loc"][0]), first["input"], first["msg"]) from None


def _impossible(key: str, value: Any, why: str) -> InputError:
    return InputError(f"{key} cannot be {quoted(value)}: {why.replace('Input should', 'it should', 1)}.")


def merge_choices(overrides: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """All that the user chose, by `--set` or by a flag, under each setting's proper name."""
    if not (isinstance(overrides, Mapping) and all(isinstance(key, str) for key in overrides)):
        raise InputError('set takes a dict of settings by name, as in set={"n_step": 3}.')
    merged: dict[str, Any] = {}
    for typed, given in (*((key, value) for key, value in flags.items() if value is not None), *overrides.items()):
        name = proper_name(typed)
        is_table = name == "env_kwargs" and isinstance(given, Mapping)
        for key, value in (as_flat_settings(given) if is_table else {name: given}).items():
            if str(merged.setdefault(key, value)) != str(value):
                raise InputError(f"{key} is given twice, as {merged[key]} and as {value}.")
    return merged


def proper_name(typed: str) -> str:
    """A setting's name in any case, with hyphens or underscores. An environment's argument keeps its case."""
    name, dot, argument = typed.strip().replace("-", "_").partition(".")
    return name.lower() + dot + argument


def _apply_rows(
    rows: list[Algorithm], game: str, regime: str, values: dict[str, Any], options: dict[str, Option]
) -> None:
    for row in rows:
        options |= row.options
        _apply(row.changes(game, regime), values, options)
        values |= {part: "custom" for part in _PARTS_FROM_PLUGINS if _supplies(row, part)}


def _supplies(row: Algorithm, part: str) -> bool:
    return bool(getattr(row, part) or (part == "head" and row.agent))


def _apply(changes: Mapping[str, Any], values: dict[str, Any], options: dict[str, Option]) -> None:
    family = family_in(values)
    for key, value in changes.items():
        if isinstance(value, str):
            limits.check_limit(len(value), "characters", f"the value of {key}", limits.MAX_VALUE_LENGTH, "Shorten it.")
        if key in options:
            kind = type(options[key])
            try:
                options[key] = TypeAdapter(kind).validate_python(_read(value, kind))
            except ValidationError as error:
                first = error.errors()[0]
                why = _INTEGER_OPTION if first["type"] == "int_from_float" else first["msg"]
                raise _impossible(key, value, why) from None
            check_plain_text(f"The value of {key}", str(options[key]))  # It may become part of a series' name.
        elif is_env_kwarg(key):
            values["env_kwargs"] = with_change(values.get("env_kwargs", {}), key, value)
        elif key in WRAPPERS:
            if without_options(str(value)) != without_options(values[key]):  # It may be repeated.
                raise InputError(f"{key} is a function, so it cannot be set. In a plugin, write Algorithm({key}=f).")
        elif key in NOT_SETTABLE:
            raise InputError(f"{key} cannot be changed as a setting. It has its own argument, option or key.")
        elif field := Settings.model_fields.get(key):
            if key not in family.setting_names:
                raise InputError(f"{key} is a setting of another family of agents. A {family.name} agent has none.")
            values[key] = _read(value, field.annotation)
            if key == "target_ema_rate" and values[key] and "target_period_updates" not in changes:
                values["target_period_updates"] = 1  # The average replaces whatever period the preset had.
        else:
            settable = [name for name in (*sorted(family.setting_names), *options) if name not in NOT_SETTABLE]
            raise unknown("setting", key, settable, see="fewframes config ALGORITHM --explain")


def _read(value: Any, kind: Any) -> Any:
    """A typed value as its setting's type. People may write 1e5 for a count, 1/4 for a ratio and Adam for a choice."""
    if not isinstance(value, str) or kind is str:
        return value
    if kind not in (int, float):
        return value.lower()
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        number = float(Fraction(value) if "/" in value else value)
        return int(number) if kind is int and number.is_integer() else number
    return value
