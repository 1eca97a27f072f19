"""The agents whose updates the doctor checks, each with the ring and the stack that a study would give it."""

from pydantic import BaseModel

from fewframes.config.catalog import UserCode
from fewframes.config.env_spec import EnvSpec
from fewframes.config.settings import Settings
from fewframes.environments import exact_spec
from fewframes.host.footprint import group_rows
from fewframes.host.machine import Machine
from fewframes.study.file import Study
from fewframes.study.packing import Packing
from fewframes.study.series import Series
from fewframes.study.stacking import Stacker

_UNSTACKED_RUNS = 4  # Where the study would make no stack, a small one is checked for `--stack N`.


class Case(BaseModel):
    name: str
    settings: Settings
    spec: EnvSpec
    code: UserCode
    group_rows: int
    frames_on_device: bool


class Cases(BaseModel):
    cases: list[Case]
    is_reference: bool = False


def update_cases(study: Study, machine: Machine, packing: Packing) -> list[Case]:
    """For each kind of kernels, the series with the largest replay, in the largest group that it will be in."""
    stacker, most_runs = Stacker(study.series.values()), dict.fromkeys(study.series, 0)
    for stack in stacker.stacks(study.grid.run_keys(), packing.stack_size) if packing.stacked else ():
        for name in {key.series for key in stack}:
            programs = stacker.programs([key for key in stack if key.series == name])
            most_runs[name] = max(most_runs[name], *(program.runs for program in programs))
    cases: dict[tuple[object, ...], Case] = {}
    for name, series in sorted(study.series.items(), key=lambda item: -item[1].settings.replay_items):
        settings, code = next(iter(series.by_game.values()))
        rows = group_rows(most_runs[name] or _UNSTACKED_RUNS, max(1, len(machine.accelerator_ids)))
        on_device = bool(most_runs[name]) and packing.frames_on_device
        case = Case(
            name=name,
            settings=settings,
            spec=exact_spec(settings),
            code=code,
            group_rows=rows,
            frames_on_device=on_device,
        )
        cases.setdefault(_kind_of_kernels(series), case)
    return list(cases.values())


def _kind_of_kernels(series: Series) -> tuple[object, ...]:
    """Series that agree in these differ only in sizes and in element-wise work."""
    settings, code = next(iter(series.by_game.values()))
    network = settings.torso, settings.head, settings.dueling, settings.noisy
    losses = bool(settings.spr_weight), bool(settings.curl_weight)
    own_code = settings.algorithm if code.algorithm_plugins else None
    return network, losses, own_code, settings.precision, settings.deterministic, settings.runtime
