"""A study's series beside the runs that its folder holds: what is kept from them, and what is refused."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from fewframes.config.catalog import Catalog
from fewframes.config.errors import InputError
from fewframes.config.row_choices import chosen_by_rows
from fewframes.config.settings import PROTOCOL, Settings
from fewframes.environments import installed_release
from fewframes.runs.kept_values import OF_ONE_START, former_defaults, former_preset, is_of_0_1
from fewframes.runs.opening import OtherRunError, check_same_release, check_same_run, check_same_series
from fewframes.runs.record import RunRecord, read_run
from fewframes.runs.run_config import RunConfig
from fewframes.runs.study_folder import RunKey, StudyFolder
from fewframes.runs.verdict import Cause
from fewframes.study.series import Series

SAME_SETTINGS = (
    "All runs of a series in one study folder must have the same settings. To run the new ones, give another --out, "
    "or give the series another name: a [variants.NAME] table in place of its present entry."
)

Kept = dict[str, tuple[Any, Any]]  # By setting, the stored value and the one that the study file would give.


def begun_runs(folder: StudyFolder, series: str) -> dict[RunKey, RunRecord]:
    """Those that today's file does not ask for too, as they share its name."""
    records = {key: read_run(folder.run(key)) for key in folder.started_keys(series)}
    # The others have not begun, or are damaged. `train` will say which, and one such run stops no other.
    return {key: record for key, record in records.items() if record.config}


def binding_runs(folder: StudyFolder, series: str) -> Iterator[RunRecord]:
    """Those that have saved something, and so fix the series' settings."""
    records = (read_run(folder.run(key)) for key in folder.started_keys(series))
    return (record for record in records if record.config and binds_series(record))


def settings_in_folder(folder: StudyFolder, series: str) -> Settings | None:
    return next((record.config.settings for record in binding_runs(folder, series) if record.config), None)


def was_begun_by_0_1(folder: StudyFolder) -> bool:
    oldest = oldest_settings(run for name in folder.series_names() for run in begun_runs(folder, name).values())
    return oldest is not None and is_of_0_1(oldest)


def oldest_settings(records: Iterable[RunRecord]) -> Settings | None:
    """Those of a run of the earliest release among these. Later ones store more settings."""
    stored = (record.config.settings for record in records if record.config and binds_series(record))
    return min(stored, key=lambda settings: len(settings.model_fields_set), default=None)


def with_former_defaults(
    series: Series, own: Settings | None, of_regime: Settings | None, catalog: Catalog
) -> tuple[Series, Kept]:
    """The series under the defaults that it began with. A value that the file names, or once named, is not one.

    Args:
        own: The oldest settings among its runs.
        of_regime: The oldest among all the study's runs in its regime. It is compared with those, so it gets their
            protocol even if it began later.
    """
    if of_regime is None:
        return series, {}
    chosen = {*series.overrides, *series.settings.options, *chosen_by_rows(series.settings, catalog)}
    by_game = {}
    kept: Kept = {}
    for game, on_game in series.by_game.items():
        former = {key: value for key, value in former_defaults(of_regime, game).items() if key in PROTOCOL}
        if own:
            former = {key: value for key, value in former.items() if getattr(own, key) == value}
            former |= former_defaults(own, game)
        unnamed = {key: value for key, value in former.items() if key not in chosen}
        if own:
            unnamed |= {key: value for key, value in former_preset(own).items() if key not in series.overrides}
        by_game[game] = on_game._replace(settings=on_game.settings.model_copy(update=unnamed))
        kept |= by_game[game].settings.differences(on_game.settings)
    return replace(series, by_game=by_game), kept


def binds_series(record: RunRecord) -> bool:
    return not record.has_saved_nothing or record.verdict.cause == Cause.DIVERGED


def check_releases(records: Mapping[RunKey, RunRecord], games_left: Container[str]) -> None:
    """Refuses to go on with a series on another release of a game than its runs have played."""
    for key, record in records.items():
        if key.game in games_left and record.config and binds_series(record):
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
    remedies = ["To go on with the stored runs, put those values back.", SAME_SETTINGS]
    if error.plugin_copies:
        copies = " and ".join(str(path.absolute()) for path in error.plugin_copies)
        remedies = [
            "To go on with the old code, undo your edit, or add --stored-plugins.",
            f"  That option runs the folder's copy of the plugin, so use it only if you trust the folder: {copies}",
            "  If you get this message with that option too, put the copy's path in the study file's `plugins`.",
            "To run the edited code, give another --out, without --stored-plugins.",
            "To keep both versions in this folder, write a second study file that has only a [variants.NAME] table "
            "for the new one. Run it with this --out.",
        ]
    return InputError("\n".join([error.differences, *remedies]))
