"""Sizes past their limits, names that are more than text, and home folders, as each command meets them."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import fewframes
from fewframes.cli import main, play
from fewframes.config import limits
from fewframes.config.errors import InputError
from fewframes.config.resolve import changed, resolve
from fewframes.runs.files import write_json
from fewframes.runs.status import NodeStatus
from fewframes.runs.study_folder import StudyFolder
from tests.study.support import make_run, write_study
from tests.support import ROOT

FINISHED_RUN = ROOT / "tests/fixtures/version-1/finished"
HOSTILE = "[bold]x\x1b[2J\x9b\u202e\nforged"
CONTROL = re.compile("[\x1b\x9b\u202e]")
BASE = 'algorithms = ["dqn"]\ngames = ["catch"]\nseeds = [0]\n'


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """The command in this process, in an empty folder. Gives its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    for name, value in {"PATH": tmp_path, "COLUMNS": 120, "JAX_PLATFORMS": "cpu"}.items():
        monkeypatch.setenv(name, str(value))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fewframes", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train dqn pong --steps 2000000000 --set eval_every_steps=1", "2,000,000,000 evaluations.* at least 20000"),
        ("train dqn pong --steps 3000000000", "steps cannot be 3000000000"),
        ("train dqn pong --actors 257", "actors cannot be 257"),
        ("config dqn --set n_step=" + "1" * 5000, "5,000 characters.* up to 4,096"),
        ("study quick --jobs 1025", "--jobs.*1024"),
        ("study quick --stack 257", "--stack.*256"),
        ("study quick --retries 10001", "--retries.*10000"),
        ("submit quick --jobs 1025", "--jobs.*1024"),
        ("submit quick --gpus 257", "--gpus.*256"),
        ("baselines catch --steps 10000001", "--steps.*10000000"),
        ("play run --video a.gif --seconds 301", "up to 300 for a GIF"),
        ("play run --video a.mp4 --seconds 86401", "86,400 for an MP4"),
    ],
    ids=lambda text: text[:40],
)
def test_a_size_past_its_limit_is_refused(run_cli, tmp_path, arguments, message):
    status, output = run_cli(*arguments.split())
    assert status == 2 and re.search(message, output), output
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("key", "most", "too_many", "message"),
    [
        ("eval_every_steps", 2000, 1999, "evaluations"),
        ("log_every_steps", 200, 199, "rows of train.jsonl"),
        ("checkpoint_every_steps", 2000, 1999, "checkpoints"),
        ("reset_period_updates", 500, 499, "resets"),
        ("eval_steps", 10**7, 10**7 + 1, "an evaluation"),
        ("replay_capacity_steps", 10**8, 10**8 + 1, "a replay"),
    ],
)
def test_a_runs_limits_are_exact(key, most, too_many, message):
    settings = resolve("dqn", "pong", regime="200m", steps=200_000_000, **{key: most})
    with pytest.raises(InputError, match=message):
        resolve("dqn", "pong", regime="200m", steps=200_000_000, **{key: too_many})
    with pytest.raises(InputError, match=message):
        changed(settings, {key: too_many})


def test_a_gif_ends_at_its_limit_and_says_so(run_cli, monkeypatch):
    monkeypatch.setitem(play._MOST_SECONDS, ".gif", 0.2)
    status, output = run_cli("play", FINISHED_RUN, "--video", "a.gif")
    assert status == 0 and "in the first 3 steps" in output and "ends after 0.2 seconds" in output


def test_a_stored_run_past_the_limits_still_opens(run_cli, tmp_path):
    run = make_run(tmp_path, score=3.0, overrides={"steps": 2_000_000})
    write_json(run.config_path, run.config() | {"log_every_steps": 1, "eval_steps": 10**8})
    assert json.loads(run_cli("tail", run.path, "--json")[1])["state"] == "finished"
    assert changed(run.settings(), {"seed": 5}).log_every_steps == 1
    with pytest.raises(InputError, match="rows of train"):
        changed(run.settings(), {"steps": 3_000_000})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "#" * limits.MAX_STUDY_FILE_BYTES, "up to 2 MB"),
        (BASE + "steps = " + "[" * 5000, "nested too deeply"),
        (BASE + "set = " + "{a = " * 5000, "nested too deeply"),
        (BASE + "[a . 'b'.\"c\".d.e.f]", "nested too deeply"),
        (BASE + "steps = " + "9" * 5000, "up to 100 digits"),
        (BASE.replace("[0]", f"[0x{'f' * 5000}]"), "up to 100 digits"),
        (BASE + "[sweep]\n" + "".join(f"k{number} = [1, 2]\n" for number in range(251)), "sweep: That is 251 keys"),
        (BASE + "".join(f"[variants.v{number}]\n" for number in range(5001)), "variants: That is 5,001 keys"),
        (BASE + f"steps = {list(range(5000, 10001))}", "5,001 series"),
        (BASE.replace("catch", "x" * 100_000), "Unknown game"),
        (BASE + 'plugins = ["a\\u0000.py"]', "plugins: It should be"),
        (BASE + '[variants."a\\u001b[2J"]\nalgorithm = "dqn"', r"variants.a\\x1b\[2j: A name is"),
        (BASE + 'plugins = ["~nobody-here/a.py"]', "names a home folder that does not exist"),
    ],
    ids=range(13),
)
def test_a_study_file_past_a_limit_gets_one_plain_message(run_cli, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    status, output = run_cli("study", "s.toml")
    assert status == 2 and re.search(message, output) and not CONTROL.search(output), output[:500]
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


def test_the_deepest_key_of_the_format_is_not_too_deep(run_cli, tmp_path):
    (tmp_path / "s.toml").write_text(BASE + "regimes.100k.sweep.n_step = [1, 2]")
    assert "2 series" in run_cli("submit", "s.toml", "--dry-run")[1]


@pytest.mark.parametrize("name", ["a\x1b[2J", "a\nb", "a\x9b", "a\u202e", "a\udcff", "é" * 101], ids=ascii)
def test_a_new_name_must_be_short_plain_text(run_cli, tmp_path, name):
    with pytest.raises(InputError, match="A variant's name"):
        fewframes.train("dqn", "catch", variant=name)
    assert run_cli("train", "dqn", "catch", "--variant", name)[0] == 2
    status, output = run_cli("study", write_study(tmp_path, name=name), "--dry-run")
    assert status == 2 and "A study file's name" in output and not CONTROL.search(output)


@pytest.mark.parametrize("name", ["lr 1e-4 (tuned)", "[b]50%", "深层\u3000网络", "می\u200cخواهم"])
def test_a_name_may_be_in_any_script(run_cli, tmp_path, name):
    status, output = run_cli("submit", write_study(tmp_path, name=name), "--dry-run")
    assert status == 0 and output.startswith(f"{name}: 1 algorithm")


def test_a_study_is_not_named_so_that_its_folder_is_another(run_cli, tmp_path):
    assert run_cli("study", write_study(tmp_path, name=".."), "--dry-run")[0] == 2


def test_a_plugins_option_must_be_plain_text(run_cli, tmp_path):
    row = 'Algorithm("mine", base="dqn", options={"mode": "a"})'
    (tmp_path / "mine.py").write_text(f"from fewframes import Algorithm\nALGORITHMS = [{row}]")
    status, output = run_cli("config", "mine", "--plugin", "mine.py", "--set", "mode=a\x1bb")
    assert status == 2 and "mode must be plain text" in output


def test_names_from_a_folder_stay_text(run_cli, tmp_path):
    nodes = {HOSTILE: NodeStatus(activity=HOSTILE)}
    live = make_run(tmp_path / "out", HOSTILE, algorithm="dqn", nodes=nodes)
    write_json(live.config_path, live.config() | {"variant": HOSTILE, "regime": HOSTILE})
    make_run(tmp_path / "out", "not utf-8 \udcff", algorithm="c51", state="failed", reason="[/red]\x1b[2J")
    for folder in (live.path, tmp_path / "out"):
        status, output = run_cli("tail", folder, "--once")
        assert status == 0 and r"[bold]x\x1b[2J\x9b\u202e\nforged" in output and not CONTROL.search(output)
        status, output = run_cli("tail", folder, "--json")
        assert status == 0 and json.dumps(HOSTILE) in output and output.isascii()

    run = make_run(tmp_path / "out", score=1.0)
    write_json(run.config_path, run.config() | {"variant": HOSTILE})
    status, output = run_cli("study", write_study(tmp_path), "--out", "out")
    assert status == 2 and r"variant: [bold]x\x1b" in output and not CONTROL.search(output)


def test_wide_names_keep_the_grid_in_line(run_cli, tmp_path):
    make_run(tmp_path, "深层网络模型", algorithm="dqn", score=14.6)
    heading, row = run_cli("tail", tmp_path, "--once")[1].splitlines()[-2:]
    assert len(heading.rstrip()) + 6 == len(row.rstrip()) + 1  # Six characters of two cells each, and the row's mark.


@pytest.mark.parametrize(
    "damage",
    [
        {"seeds": list(range(10_000)), "games": [f"game{number}" for number in range(10_000)]},
        {"steps_by_series": {"a\0": 5}},
        {"blocks": [{"series": ["dqn"], "seeds": [0]}], "steps_by_series": {}},
    ],
    ids=["huge", "NUL", "no budget"],
)
def test_a_damaged_grid_hides_no_run(run_cli, tmp_path, damage):
    make_run(tmp_path, score=1.0)
    StudyFolder(tmp_path).grids.mkdir(parents=True)
    grid = {"steps_by_series": {"dqn": 5}, "games": ["pong"], "seeds": [0]}
    write_json(StudyFolder(tmp_path).grids / "s.json", grid | damage)
    assert [run["state"] for run in json.loads(run_cli("tail", tmp_path, "--json")[1])["runs"]] == ["finished"]


@pytest.mark.parametrize(
    "damage",
    ['"elapsed_seconds": NaN', '"seconds_without_progress": Infinity', '"pid": -1', '"steps": ' + "[" * 10_000],
    ids=lambda text: text[:20],
)
def test_a_status_that_no_run_can_have_written_counts_as_none(run_cli, tmp_path, damage):
    path, key = make_run(tmp_path / "out").status_path, damage.partition(":")[0]
    path.write_text(re.sub(f"{key}: [0-9.]+", damage, path.read_text()))
    assert json.loads(run_cli("tail", path.parent, "--json")[1])["state"] == "waiting"
    assert "1 to do" in run_cli("submit", write_study(tmp_path), "--out", "out", "--dry-run")[1]


def test_names_reach_a_slurm_task_as_they_are(run_cli, tmp_path):
    name = "it's $(touch x) `y`; a,b|c"
    _, output = run_cli("submit", write_study(tmp_path, name=name), "--out", f"{name} out", "--dry-run")
    sbatch = shlex.split(next(line for line in output.splitlines() if line.startswith("sbatch ")))
    assert "--job-name=fewframes-it's $(touch x) `y`; a_b_c" in sbatch
    script = output[output.index("#!/bin/bash") :].replace(shlex.quote(sys.executable), "printf '%s\\n'")
    words = subprocess.run(["/bin/bash", "-c", script], capture_output=True, text=True).stdout.splitlines()
    assert words[3].endswith(f"/{name}.toml") and words[4] == f"--out={tmp_path}/{name} out"
    for out in ("a\nb", "a\\b"):
        assert run_cli("submit", "quick", "--out", out, "--dry-run")[0] == 2


@pytest.mark.parametrize(
    "arguments",
    [
        "tail ~nobody-here/x",
        "study ~nobody-here/x",
        "study quick --out ~nobody-here/x",
        "study quick --copy-to ~nobody-here/x",
        "submit quick --out ~nobody-here/x",
        "train dqn catch --out ~nobody-here/x",
        "train --continue-from ~nobody-here/x",
        "list --plugin ~nobody-here/x",
        "evaluate ~nobody-here/x",
        "evaluate run --out ~nobody-here/x",
        "play ~nobody-here/x --video a.gif",
        "play run --video ~nobody-here/x",
        "theory --out ~nobody-here/x",
        "report ~nobody-here/x --out page",
        "report . --out ~nobody-here/x",
    ],
)
def test_an_unknown_user_gets_one_message(run_cli, tmp_path, arguments):
    message = "Error: The path ~nobody-here/x names a home folder that does not exist.\n"
    assert run_cli(*arguments.split()) == (2, message)
    assert list(tmp_path.iterdir()) == []


def test_a_tilde_is_the_home_folder(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    make_run(tmp_path, score=1.0)
    write_study(tmp_path)
    (tmp_path / "a.gif").touch()
    assert run_cli("tail", "~/dqn/pong/seed-0")[0] == 0
    assert run_cli("study", "~/study.toml", "--copy-to", "~/copy") == (0, f"{tmp_path}/copy/study.toml\n")
    assert f"{tmp_path}/a.gif exists" in run_cli("play", "run", "--video", "~/a.gif")[1]
    assert "has no final policy" in run_cli("play", "~/dqn/pong/seed-0", "--video", "b.gif")[1]
