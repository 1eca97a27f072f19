"""The verdict of results/paper-test.toml, by the `[analysis]` that was fixed before its runs."""

from pathlib import Path

import fewframes
from fewframes.analysis.whole import analyse
from fewframes.report.tables import Number
from scripts.doc_tables import table
from scripts.results.records import RESULTS, is_whole, with_analysis_of

STUDY = "paper-test"


def verdict_table(results: Path = RESULTS) -> str:
    if not is_whole(STUDY, results):
        return "The verdict comes with the last run.\n"
    stored = fewframes.load_scores(results / STUDY)
    scores = with_analysis_of(str(results / f"{STUDY}.toml"), stored, is_fixed_beforehand=True)
    (pair,) = analyse(scores).verdicts.pairs
    row = [
        f"`{pair.first.algorithm}` against `{pair.second.algorithm}`",
        str(Number(pair.judgement.estimate, 2, "interval")),
        f"{pair.judgement.p_value:.2g}",
        pair.verdict.value,
    ]
    return table(["Pair", "Probability of improvement (95% interval)", "p", "Verdict"], [row])
