"""The search for the run folders and score files that some paths stand for."""

import os
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError
from fewframes.config.wording import listed
from fewframes.scores.collection import Scores
from fewframes.scores.grouping import grouped
from fewframes.scores.importers.formats import SUFFIXES

# Marks a report's folder, whose tables are results and not scores.
REPORT_MANIFEST = ".fewframes-report.json"
ANSWER_FILE = "answer.json"
CURVES_FILE = "curves.csv"
PAPER_FOLDER = "paper"  # The report puts no table of scores there, but a user may.
_RESULT_FOLDERS = ("figures", "tables", "scores")
REPORT_SUBFOLDERS = (*_RESULT_FOLDERS, PAPER_FOLDER)
_RUN_RECORDS = {"status.json", "evaluation.jsonl"}

Found = list[tuple[Path, str]]


def discover(paths: Iterable[str | PathLike[str]], scores: Scores) -> tuple[Found, Found]:
    """Run folders and score files, with the names to show for them. Each is listed once, however it was reached."""
    roots = {expand_home(path).resolve(): expand_home(path) for path in paths}
    names = _short_names(roots)
    folders: dict[Path, str] = {}
    files: dict[Path, tuple[Path, str]] = {}
    for real, root in roots.items():
        if not root.exists():
            raise InputError(f"{root} does not exist.")
        if not root.is_dir():
            if root.name in {"config.json", "train.jsonl", *_RUN_RECORDS} and (root.parent / "config.json").exists():
                raise InputError(f"{root} is part of a run. Give its folder, {root.parent}.")
            files.setdefault(real, (root, names[real]))
            continue
        found = [(path, Path(names[real], path.relative_to(root)).as_posix()) for path in _walk(root)]
        runs = [(path, shown) for path, shown in found if path.is_dir()]
        loose = [(path.resolve(), (path, shown)) for path, shown in found if not path.is_dir()]
        if not found and _has_reports_curves(root):
            raise InputError(f"{root} holds a report. To read its scores, give {root / CURVES_FILE}.")
        if not found:
            raise InputError(f"{root} holds no run folder and no score file ({', '.join(SUFFIXES)}).")
        for path, shown in runs:
            folders.setdefault(path.resolve(), shown)
        if not runs:
            files |= {target: file for target, file in loose if target not in files}
        elif skipped := [shown for target, (_, shown) in loose if target not in roots]:
            scores.notes.append(f"Files beside run folders are read only if named. Not read: {listed(skipped)}.")
    return list(folders.items()), list(files.values())


def _short_names(roots: Iterable[Path]) -> dict[Path, str]:
    """The shortest ends of the paths that tell them apart, so that a shared report does not show the rest."""
    names: dict[Path, str] = {}
    for namesakes in grouped(roots, lambda root: root.name):
        shared = os.path.commonpath([root.parent for root in namesakes])
        names |= {root: root.relative_to(shared).as_posix() for root in namesakes}
    return names


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        here, real = Path(folder), os.path.realpath(folder)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        if real in seen:
            subfolders.clear()
        elif _is_run(here, names):
            subfolders.clear()
            yield here
        else:
            if REPORT_MANIFEST in names:
                subfolders[:] = [name for name in subfolders if name not in _RESULT_FOLDERS]
                names = [name for name in names if name not in ("summary.csv", ANSWER_FILE)]
                if _has_reports_curves(here):
                    names = [name for name in names if name != CURVES_FILE]
            elif here.name == "scores" and (here.parent / REPORT_MANIFEST).exists():
                names = [name for name in names if not name.startswith("rliable-")]  # They repeat runs.csv, normalized.
            yield from (here / name for name in sorted(names) if _is_score_file(here / name))
        seen.add(real)


def _has_reports_curves(folder: Path) -> bool:
    """Whether its curves.csv is a report's. Beside a report of the first release, that name is a user's file."""
    try:
        return f'"{CURVES_FILE}"'.encode() in (folder / REPORT_MANIFEST).read_bytes()
    except OSError:
        return False


def _is_run(folder: Path, names: list[str]) -> bool:
    """Whether it is a run folder. One that has lost some records counts, so that it is listed as left out."""
    if "evaluation.jsonl" in names or {"config.json", "status.json"} <= set(names):
        return True
    try:
        return "config.json" in names and b'"format_version"' in (folder / "config.json").read_bytes()
    except OSError:
        return True


def _is_score_file(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    # Dopamine keeps plot specifications beside its data, and Excel a lock file beside an open workbook.
    return name.endswith(SUFFIXES) and not name.startswith((".", "~$")) and not name.endswith(".vg.json")
