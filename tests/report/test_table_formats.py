import math

from fewframes import Estimate
from fewframes.report.tables import Table, with_best

NAME = r"=a_b|<i>&$\x{}%"
TABLE = Table(
    ["Name", "Score"],
    list(zip([NAME, "plain_name"], with_best([Estimate(1234.56789, 0.5, 1, 2), Estimate(-0.25)], 2), strict=True)),
)


def test_csv_is_exact_and_holds_no_formula():
    assert TABLE.to_csv().splitlines() == [
        "Name,Score,Score_sem,Score_low,Score_high",
        f"'{NAME},1234.56789,0.5,1,2",
        "plain_name,-0.25,,,",
    ]


def test_markdown_escapes_names_and_marks_the_best():
    assert TABLE.to_markdown().splitlines()[2:] == [
        r"| =a_b\|\<i\>\&\$\\x{}% | **1,234.57 ± 0.50** |",
        "| plain_name | −0.25 |",
    ]


def test_latex_escapes_names_and_marks_the_best():
    assert TABLE.to_latex().splitlines()[5:7] == [
        r"=a\_b{\textbar}\ensuremath{<}i\ensuremath{>}\&\${\textbackslash}x\{\}\%"
        r" & \textbf{1,234.57 \ensuremath{\pm} 0.50} \\",
        r"plain\_name & \ensuremath{-}0.25 \\",
    ]


def test_the_best_needs_a_rival_and_ties_share_it():
    def best(*values, **options):
        return [number.best for number in with_best(list(map(Estimate, values)), **options)]

    assert best(1, math.nan) == [False, False]
    assert best(2, 1, 2) == [True, False, True]
    assert best(2, 1, lowest=True) == [False, True]
