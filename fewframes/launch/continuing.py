"""`--continue-from`: a longer run that begins where a finished one ended."""

import subprocess
from collections.abc import Mapping
from typing import Any

from fewframes.config.algorithm_row import WRAPPERS
from fewframes.config.budget_schedules import has_same_rounds, schedules_that_differ, why_budget_matters
from fewframes.config.catalog import Catalog, UserCode, expand_home, require_name
from fewframes.config.errors import InputError
from fewframes.config.families.q_learning import Q_LEARNING
from fewframes.config.settings import Settings
from fewframes.config.shared_settings import NO_WRAPPER
from fewframes.config.wording import listed
from fewframes.environments import implied_settings
from fewframes.host.own_python import python_module
from fewframes.launch.run_spec import ResolvedRun, RunSpec
from fewframes.runs import checkpoints
from fewframes.runs.continuation import kept_checkpoint
from fewframes.runs.folder import RunFolder
from fewframes.runs.kept_values import is_of_0_1, with_named_values
from fewframes.runs.opening import OtherRunError, check_same_run, holds_run
from fewframes.runs.plugin_copies import named_plugins
from fewframes.runs.record import read_run
from fewframes.runs.run_config import RunConfig


def resolve_continuation(spec: RunSpec, source: RunFolder) -> ResolvedRun:
    """The settings are the finished run's. Of those that the user gives, only operational ones may differ."""
    catalog, given, game, regime, variant = Catalog(spec.plugins), spec.settings, spec.game, spec.regime, spec.variant
    if regime:
        require_name("regime", regime, "100k")
    names = {
        "algorithm": spec.algorithm and catalog.find(spec.algorithm).name,
        "game": game and catalog.find_game(game),
        "regime": regime and regime.strip().lower(),
    }
    folder = None if spec.out is None else RunFolder(expand_home(spec.out))
    is_begun = folder is not None and _stands_alone(folder)
    stored = (folder if folder and is_begun else source).run_config()
    if game and not is_of_0_1(stored.settings):  # An ALE id names its sticky actions.
        implied = implied_settings([game], stored.settings.regime, given, catalog)
        given = {key: value for key, value in implied.items() if key == "sticky_actions"} | dict(given)
    if folder and is_begun:
        return _resumption(folder, source, names, given, catalog, variant)
    if folder is None or "steps" not in given:
        raise InputError("--continue-from needs the new budget as --steps N, and a new folder as --out DIR.")
    if folder.path.resolve().is_relative_to(source.path.resolve()):
        raise InputError(f"{source.path} stays as it is, so --out must name a folder outside it.")
    record = read_run(source)
    record.refuse_if_damaged()
    if not record.final:
        raise InputError(f"{source.path} has not finished. Its own command resumes it; continue it after that.")

    before = stored.settings
    settings = _as_named(before, names, given)
    if settings.steps <= before.steps:
        raise InputError(f"{source.path} has {before.steps:,} steps already. --steps is the total, so it must be more.")
    code = _code_to_continue_with(source, stored, settings, catalog)
    try:
        asked = RunConfig.requested(settings.model_copy(update={"steps": before.steps}), code, stored.variant)
        check_same_run(source, stored, asked)
    except OtherRunError as error:
        raise InputError(f"{error.differences}\nA continued run keeps them. Leave them out.") from None

    if not has_same_rounds(before, settings, before.kept_checkpoint_step):
        raise InputError(
            f"The rounds of {source.path} were laid out for its budget, so it cannot be continued. "
            "Train the longer run from the start, or begin it with these parameters by --init-from."
        )
    kept_checkpoint(source, before)  # So that a refusal comes before anything is written.
    warnings = []
    if schedules := _schedules_that_differ(source, before, settings, code, catalog):
        budgets = [*([] if before.earlier_budgets == "none" else [before.earlier_budgets]), str(before.steps)]
        settings = settings.model_copy(update={"earlier_budgets": " ".join(budgets)})
        warnings.append(
            f"Warning: the budget affects {listed(schedules)}, so this run differs from one that had "
            f"{settings.steps:,} steps from the start. It is a series of its own."
        )
    return ResolvedRun(settings, folder, code, variant or stored.variant, warnings=warnings, source=source)


def _as_named(stored: Settings, names: Mapping[str, str | None], given: Mapping[str, Any]) -> Settings:
    return with_named_values(stored, given).model_copy(update={key: name for key, name in names.items() if name})


def _stands_alone(folder: RunFolder) -> bool:
    """Whether the folder holds a continued run that has copied all that it needs from its source."""
    is_continued = holds_run(folder) and "continued_from" in folder.config()
    return is_continued and bool(checkpoints.saved_steps(folder) or folder.policy_path.exists())


def _resumption(
    folder: RunFolder,
    source: RunFolder,
    names: Mapping[str, str | None],
    given: Mapping[str, Any],
    catalog: Catalog,
    variant: str | None,
) -> ResolvedRun:
    """Goes on from the run's own records, so its source may be gone. One that is there must be its source."""
    stored = folder.run_config()
    settings = _as_named(stored.settings, names, given)
    if named := read_run(source).config:
        own = {key: getattr(stored.settings, key) for key in ("steps", "earlier_budgets")}
        longer = named.model_copy(update={"settings": named.settings.model_copy(update=own), "variant": stored.variant})
        is_as_long = named.settings.steps == folder.config()["continued_from"]["steps"]
        if not (is_as_long and stored.is_same_seed(longer)):
            raise InputError(
                f"{folder.path} was not continued from {source.path}. Name its source, or give another --out."
            )
    return ResolvedRun(
        settings, folder, _code_to_continue_with(folder, stored, settings, catalog), variant or stored.variant
    )


def _code_to_continue_with(source: RunFolder, stored: RunConfig, settings: Settings, catalog: Catalog) -> UserCode:
    """The run's own code, which the user must have named, since opening a run imports nothing."""
    named_plugins(source, [*stored.plugins, *stored.environment_plugins], catalog.plugins, "code")
    code = catalog.code_for(settings.algorithm, settings.game)
    if stored.environment_module and not code.environment_module:
        raise InputError(
            f"That run's environment comes from a package. If you trust it, name the algorithm and the game: "
            f"{settings.algorithm} {stored.environment_module}:{stored.settings.game}"
        )
    return code


def _schedules_that_differ(
    source: RunFolder, short: Settings, long: Settings, code: UserCode, catalog: Catalog
) -> list[str]:
    """What a run with the longer budget would have done otherwise, up to the kept checkpoint."""
    schedules = schedules_that_differ(short, long, short.kept_checkpoint_step)
    # A wrapper runs outside the agent's program, so only its source can show that.
    has_wrapper = any(getattr(short, kind) != NO_WRAPPER for kind in WRAPPERS)
    if has_wrapper and not schedules and why_budget_matters(short, long, catalog):
        schedules.append("the plugin's code")
    # A built-in agent of another family may have schedules too.
    may_read_budget = catalog.runs_plugin_code(short.algorithm) or short.family is not Q_LEARNING
    if may_read_budget and not schedules and _plugin_reads_budget(source, long.steps, code):
        schedules.append("the plugin's update")
    return schedules


def _plugin_reads_budget(source: RunFolder, steps: int, code: UserCode) -> bool:
    plugins = [plugin.path for plugin in code.plugins]
    command, variables = python_module("fewframes.launch.fingerprint", source.path, steps, *plugins)
    variables["JAX_PLATFORMS"] = "cpu"
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise InputError(f"The plugin's agent cannot be built for {steps:,} steps. {cause}")
    return result.stdout.split()[-1] == "True"
