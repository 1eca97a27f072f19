import re

import pytest

from fewframes.config.errors import InputError
from fewframes.host.footprint import CUDA_DEVICE_BYTES, LikeRuns, StackedFootprint, stack_memory
from fewframes.host.machine import Machine
from fewframes.runs.study_folder import RunKey
from fewframes.study.file import load_study
from fewframes.study.packing import Packing, pack, parse_stack
from fewframes.study.stack_sizes import StackSizes
from fewframes.study.stacking import Stacker
from fewframes.study.timing import typical_probes
from tests.study.test_slots import EMBEDDED, LAUNCHPAD
from tests.support import cli_here

GB = 10**9


def machine(platform="gpu", count=1, accelerator_gb=80, memory_gb=128, cores=16):
    ids = tuple(map(str, range(count))) if platform != "cpu" else ()
    return Machine(tuple(range(cores)), cores, memory_gb * GB, platform, ids, accelerator_gb * GB * bool(ids))


def seeds(runs):
    return [RunKey("dqn", "pong", seed) for seed in range(runs)]


def choice(where, series=(EMBEDDED,), runs=910, jobs=None, stack=None):
    packing = pack(where, list(series), seeds(runs), jobs, stack)
    assert packing.memory_bytes <= where.memory_bytes and packing.accelerator_bytes <= where.accelerator_bytes
    return len(packing.slots), packing.stack_size, packing.frames_on_device


def test_auto_stacks_four_runs_to_a_core_on_an_accelerator_and_none_on_a_cpu():
    assert choice(machine()) == (1, 64, True)
    assert choice(machine("tpu", count=8, accelerator_gb=16)) == (1, 64, True)
    assert choice(machine("cpu")) == (16, 1, True)
    assert choice(machine(), runs=5) == choice(machine(), jobs=5) == (1, 5, True)
    assert choice(machine(), runs=1)[:2] == (1, 1)
    assert choice(machine(), [EMBEDDED, LAUNCHPAD])[:2] == choice(machine(), stack=1)[:2] == (4, 1)


def test_auto_shrinks_a_stack_to_keep_its_frames_on_the_device_until_cores_would_idle():
    _, size, on_device = choice(machine(accelerator_gb=24))
    assert on_device and 16 <= size < 30  # A run's frames are 0.7 GB.
    _, size, on_device = choice(machine(accelerator_gb=8))
    assert not on_device and size > 16
    assert choice(machine(memory_gb=8))[1] < 20


def test_a_given_size_is_kept_with_frames_on_the_host_if_need_be_and_stacks_share_out_the_gpus():
    assert choice(machine(accelerator_gb=24), stack=40) == (1, 40, False)
    assert choice(machine("cpu"), stack=4, jobs=2) == (2, 4, False)
    slots = pack(machine(count=4), [EMBEDDED], seeds(910), 2, 8).slots
    assert [slot.environment["CUDA_VISIBLE_DEVICES"] for slot in slots] == ["0,1", "2,3"]


def test_the_last_run_of_a_stacked_study_stays_in_a_stack_since_alone_it_would_round_differently():
    assert pack(machine("cpu"), [EMBEDDED], seeds(1), None, 4).stacked
    assert not pack(machine("cpu"), [EMBEDDED], seeds(1), None, None).stacked


@pytest.mark.parametrize(
    ("where", "lacks"),
    [(machine("cpu", memory_gb=16), "of memory"), (machine(accelerator_gb=8, memory_gb=512), "accelerator's memory")],
)
def test_a_stack_that_cannot_fit_is_refused_with_the_largest_that_would(where, lacks):
    with pytest.raises(InputError, match=lacks) as refusal:
        choice(where, stack=200)
    most = int(re.search(r"--stack (\d+)", str(refusal.value))[1])
    assert choice(where, stack=most)[1] == most
    with pytest.raises(InputError):
        choice(where, stack=most + 1)


@pytest.mark.parametrize("text", ["0", "-1", "257", "2.5", "many", "", "\u00b2"])
def test_a_bad_size_is_refused(text):
    with pytest.raises(InputError, match="--stack takes"):
        parse_stack(text)


def test_launchpad_runs_cannot_be_stacked():
    with pytest.raises(InputError, match="launchpad runtime"):
        choice(machine(), [LAUNCHPAD], stack=4)


def test_a_stack_is_filled_first_with_runs_that_share_a_program(tmp_path):
    (tmp_path / "study.toml").write_text(
        'algorithms = ["dqn", "c51"]\ngames = ["pong", "breakout", "qbert"]\nseeds = [0, 1]\n'
        '[variants.repeatable]\nalgorithm = "dqn"\nset = {deterministic = true}'
    )
    study = load_study(str(tmp_path / "study.toml"))
    first, *queue = study.grid.run_keys()
    mates = [str(key) for key in Stacker(study.series.values()).mates(first, queue)]
    like = ["dqn/qbert/seed-0", "dqn/pong/seed-1", "dqn/qbert/seed-1"]
    assert mates[:6] == [*like, "dqn/breakout/seed-0", "dqn/breakout/seed-1", "c51/pong/seed-0"]
    assert len(mates) == 11


@pytest.fixture
def three_shapes(tmp_path):
    """Two series on games of 6, 4 and 18 actions, of which Pong and Q*bert are alike."""
    (tmp_path / "study.toml").write_text(
        'algorithms = ["dqn", "c51"]\ngames = ["pong", "breakout", "qbert", "boxing"]\nseeds = [0, 1]\n'
    )
    study = load_study(str(tmp_path / "study.toml"))
    return list(study.series.values()), study.grid.run_keys()


def test_planned_stacks_hold_every_run_once_and_have_a_program_for_each_series_and_shape(three_shapes):
    series, keys = three_shapes
    stacker = Stacker(series)
    stacks = list(stacker.stacks(keys, 10))
    assert sorted(key for stack in stacks for key in stack) == sorted(keys)
    assert [[program.runs for program in stacker.programs(stack)] for stack in stacks] == [[4, 2, 2, 2], [2, 2, 2]]


@pytest.mark.parametrize(("devices", "rows"), [(1, 8 + 3 + 1), (4, 8 + 4 + 4)])
def test_every_row_of_every_group_counts_whether_or_not_a_run_fills_it(devices, rows):
    run = StackedFootprint(0, 0, device_frames_bytes=400, archive_bytes=0, state_bytes=40, working_bytes=4)
    programs = [LikeRuns(7, run), LikeRuns(3, run), LikeRuns(1, run)]
    assert stack_memory(programs, "gpu", devices, True)[1] == CUDA_DEVICE_BYTES + rows * 444 // devices
    assert stack_memory(programs, "gpu", devices, False)[1] == CUDA_DEVICE_BYTES + rows * 44 // devices


def test_a_stack_of_many_programs_is_planned_with_its_padding_on_eight_devices(three_shapes):
    (series, keys), where = three_shapes, machine(count=8)
    mixed, alike = pack(where, series, keys, None, 16), pack(where, [EMBEDDED], seeds(16), None, 16)
    # Each device has a row of six groups, against two.
    assert 2.9 < (mixed.accelerator_bytes - CUDA_DEVICE_BYTES) / (alike.accelerator_bytes - CUDA_DEVICE_BYTES) < 3.3


def test_a_stacks_pace_is_measured_on_the_games_of_a_real_one(three_shapes):
    series, keys = three_shapes
    stacked, alone = (typical_probes(series, keys, "pong", Packing([], 8, stacked=flag)) for flag in (True, False))
    runs = sorted((member.name, game) for member, game in stacked["c51"].stack)
    assert runs == sorted((key.series, key.game) for key in keys if key.series == "c51")
    assert (alone["c51"].game, alone["c51"].stack) == ("pong", ())


def test_a_cpu_can_be_made_to_plan_as_an_accelerator_would(monkeypatch):
    monkeypatch.setenv("FEWFRAMES_BRANCHES", "all")
    assert choice(machine("cpu")) == choice(machine()) == (1, 64, True)


@pytest.mark.parametrize(
    ("kind", "kills", "size"), [("out_of_memory", 0, 4), ("killed", 1, 4), ("killed", 0, 16), ("failed", 1, 16)]
)
def test_only_a_want_of_memory_halves_a_series_stacks_and_once_for_each_stack(kind, kills, size, monkeypatch):
    sizes, keys = StackSizes(16), seeds(9)
    monkeypatch.setattr("fewframes.study.stack_sizes.kills_for_memory", iter([5, *[5 + kills] * 9]).__next__)
    sizes.note_start(keys)
    assert {sizes.shrink_after(key, kind) for key in keys} == {size < 16}
    assert (sizes.of(keys[0]), sizes.of(RunKey("c51", "pong", 0))) == (size, 16)


def test_a_run_that_finds_no_memory_by_itself_has_failed():
    sizes = StackSizes(16)
    sizes.note_start(seeds(1))
    assert not sizes.shrink_after(seeds(1)[0], "out_of_memory")


@pytest.mark.slow
def test_a_dry_run_shows_the_choice_with_hours_and_memory_and_a_refusal_writes_nothing(tmp_path):
    shown = cli_here("study", "quick", "--stack", 4, "--dry-run", cwd=tmp_path).stdout
    assert (
        "in 1 stack of 4" in shown
        and "Memory: up to" in shown
        and re.search(r"Time: roughly ([0-9.]+ hours|\d+m\d\ds|\d+s),", shown)
    )
    refused = cli_here("study", "200m", "--stack", 256, cwd=tmp_path)
    assert refused.returncode == 2 and "The most that fits is --stack" in refused.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_dry_run_tells_that_bbf_takes_a_cpu_weeks(tmp_path):
    shown = cli_here("study", "self-supervised", "--dry-run", "--out", tmp_path / "out").stdout
    assert 7 <= int(re.search(r"The longest run, of bbf, takes roughly (\d+)d", shown)[1]) <= 30
