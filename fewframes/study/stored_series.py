"""A study's series beside the runs that its folder holds: what is kept from them, and what is refused."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from fewframes.config.errors import InputError
from fewframes.environments import installed_release
from fewframes.runs.kept_values import OF_ONE_START, former_defaults
from fewframes.runs.opening import OtherRunError, check_same_release, check_same_run, check_same_series
from fewframes.runs.record import RunRecord
from fewframes.runs.run_config import RunConfig
from fewframes.runs.study_folder import RunKey
from fewframes.runs.verdict import Cause
from fewframes.study.series import Series

SAME_SETTINGS = (
    "All runs of a series in one study folder must have the same settings. To run the new ones, give another --out, "
    "or give the series another name: a [variants.NAME] table in place of its present entry."
)

Kept = dict[str, tuple[Any, Any]]  # By setting, the stored value and the one that the study file would give.


def with_former_defaults(series: Series, records: Mapping[RunKey, RunRecord]) -> tuple[Series, Kept]:
    """The series under the defaults that it began with. A value that the file names, or once named, is not one."""
    stored = [record.config.settings for record in records.values() if record.config and _binds_series(record)]
    if not stored:
        return series, {}
    oldest = min(stored, key=lambda settings: len(settings.model_fields_set))  # Later seeds store every setting.
    by_game, kept = {}, {}
    for game, on_game in series.by_game.items():
        unnamed = {key: value for key, value in former_defaults(oldest, game).items() if key not in series.overrides}
        by_game[game] = on_game._replace(settings=on_game.settings.model_copy(update=unnamed))
        kept |= by_game[game].settings.differences(on_game.settings)
    return replace(series, by_game=by_game), kept


def _binds_series(record: RunRecord) -> bool:
    return not record.has_saved_nothing or record.verdict.cause == Cause.DIVERGED


def check_releases(records: Mapping[RunKey, RunRecord], games_left: Container[str]) -> None:
    """Refuses to go on with a series on another release of a game than its runs have played."""
    for key, record in records.items():
        if key.game in games_left and record.config and _binds_series(record):
            check_same_release(record.folder, record.config, installed_release(key.game))


def check_stored_run(series: Series, key: RunKey, record: RunRecord, *, will_resume: bool) -> Kept:
    """Refuses a run that is not of the series. Returns what one that will resume keeps, though the file lacks it."""
    assert record.config
    stored, asked = record.config, series.config_for(key, record.config)
    kept = _kept_on_resuming(stored, asked, series) if will_resume else {}
    settings = asked.settings.model_copy(update={name: own for name, (own, _) in kept.items()})
    check = check_same_run if will_resume else check_same_series
    try:
        check(record.folder, stored, asked.model_copy(update={"settings": settings}))
    except OtherRunError as error:
        if record.has_saved_nothing:
            return {}
        raise refusal_in_a_study(error) from None
    return {} if record.has_saved_nothing else kept


def _kept_on_resuming(stored: RunConfig, asked: RunConfig, series: Series) -> Kept:
    """Only what cannot change a score. A study file is the whole account of those that can."""
    return {
        name: values
        for name, values in stored.settings.differences(asked.settings).items()
        if name not in {*series.overrides, *OF_ONE_START} and not stored.settings.role(name).splits_series
    }


def refusal_in_a_study(error: OtherRunError) -> InputError:
    remedies = ["To go on with the stored runs, put those values back."]
    if error.plugin_copies:
        copies = " and ".join(str(path.absolute()) for path in error.plugin_copies)
        remedies.append(
            f"The run keeps a copy of its plugin. If you trust it, name it in the file's `plugins` instead: {copies}"
        )
    return InputError("\n".join([error.differences, *remedies, SAME_SETTINGS]))
