"""Rebuilds the published numbers and figures: scripts/run python -m scripts.results [--collect STUDY_FOLDER ...]"""

import argparse
from pathlib import Path

from scripts.results.pages import PAGE, draw_figures, with_current_results
from scripts.results.records import collect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--collect", nargs="+", type=Path, default=[], help="first store these studies' finished runs")
for study_folder in parser.parse_args().collect:
    print(f"{study_folder}: {collect(study_folder)} new runs")
PAGE.write_text(with_current_results(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
draw_figures()
