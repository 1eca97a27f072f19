import gzip
import io

import openpyxl
import pytest

from fewframes import InputError
from fewframes.config.text_files import decode_text
from fewframes.scores.importers.cells import read_number
from tests.scores.support import read, read_text, returns_of

EXPECTED = {"A": {"ms_pacman": [1234.5], "pong": [-7.25]}, "B": {"ms_pacman": [980.0], "pong": [3.0]}}
WIDE = "game,A,B\nms_pacman,1234.5,980\npong,-7.25,3\n"
SAME_TABLE = {
    "clean": WIDE,
    "long": "score,game,algorithm\n1234.5,ms_pacman,A\n-7.25,pong,A\n980,ms_pacman,B\n3,pong,B",
    "games across": "Method,MsPacman,Pong\nA,1234.5,-7.25\nB,980,3\nTotal,2214.5,-4.25",
    "games across, blank corner": ",MsPacman,Pong\nA,1234.5,-7.25\nB,980,3",
    "german": "sep=;\r\nSpiel;A;B\r\nMs. Pac-Man;1.234,5;980\r\nPong;-7,25;3\r\n",
    "french": "game;A;B\nms_pacman;1\u202f234,5;980\npong;−7,25;3",
    "thousands": 'game,A,B\nms_pacman,"1,234.5",980\npong,-7.25,3',
    "title and gaps": "Results, final\nGame:,all\n\ngame,A,B\n,,\nms_pacman,1234.5,980\n\npong,-7.25,3\nA note.",
    "summary row": WIDE + "Median HNS,0.3,0.4\n",
    "index and notes": ",game,A,notes,B,\n0,ms_pacman,1234.5,rerun,980,\n1,pong,-7.25,,3,",
    "ids": ",A,B\nALE/MsPacman-v5,1234.5 ± 10.1,980 +/- 2\nPongNoFrameskip-v4,-7.25 (0.5)*,3²",
    "paper": "Games\tHuman\tRandom\t$A$\tB\nMspacman\t6951.6\t307.3\t<b>1234.5</b>\t980\nPong\t14.6\t-20.7\t-7.25\t3",
    "pdf": "Game A B\nMs. Pac-Man 1,234.5 ± 3 980\nPong -7.25 3",
    "markdown": "| Game | A | B |\n|:--|--:|--:|\n| Ms Pacman | **1234.5** | 980 |\n| Pong | -7.25 | 3 |",
    "markdown in prose": '# Runs\n\n"Score" is a mean, "roughly.\n\n| lr | 0.1 |\n|-|-|\n| batch | 32 |\n\n'
    "Game | [A](a.md) | `B`\n-|-|-\n_Ms Pacman_ | 1234.5 &plusmn; 2 | 980\\*\nPong | -7.25 | 3\n\nPong is easy.",
    "markdown with a gap": "|game|A|B|\n|-|-|-|\n|ms_pacman|1234.5|980|\n\n|pong|-7.25|3|",
    "markdown as code": "```\n|game|A|B|\n|-|-|-|\n|ms_pacman|1234.5|980|\n|pong|-7.25|3|\n```",
    "quotes in a title": '"Final" scores, as of May\n#{"a": 1, "b": "c"}\n' + WIDE,
    "latex": "\\toprule\nGame & A & B \\\\\n"
    "Ms Pacman & $\\mathbf{1{,}234.5} \\pm 2$ & 980 \\\\ \\hline\nPong & $-7.25$ & 3 \\\\",
    "spread columns": "game,A_mean,A_std,B,b_MAX\nms_pacman,1234.5,5,980,999\npong,-7.25,1,3,9",
    "two header rows": "game,A,,B,\n,mean,std,mean,std\nms_pacman,1234.5,5,980,9\npong,-7.25,1,3,9",
    "two header rows, game below": ",A,,B,\ngame,mean,std,mean,std\nms_pacman,1234.5,5,980,9\npong,-7.25,1,3,9",
    "header repeated": "game,A,B\nms_pacman,1234.5,980\ngame,A,B\npong,-7.25,3",
    "row repeated": WIDE + "pong,-7.25,3",
    "utf-16": WIDE.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": WIDE.encode("utf-16-le"),
    "utf-16, big-endian": ("\ufeff" + WIDE).encode("utf-16-be"),
    "old macintosh line ends": WIDE.replace("\n", "\r"),
    "utf-8 mark": WIDE.encode("utf-8-sig"),
    "windows-1252": WIDE.replace("980", "980 ± 1").encode("cp1252"),
    "gzip": gzip.compress(WIDE.encode()),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_of_a_table_gives_the_same_scores(tmp_path, form):
    assert returns_of(read_text(tmp_path, SAME_TABLE[form])) == EXPECTED


@pytest.mark.parametrize("name", ["DrQ(ε)", "Größe", "é", "Müller †", "智能体"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_shortest_table_keeps_its_names_and_signs_in_every_encoding(tmp_path, name, encoding):
    name = name.encode(encoding, errors="ignore").decode(encoding) or "A"
    assert returns_of(read_text(tmp_path, f"game\t{name}\npong\t–1".encode(encoding))) == {name: {"pong": [-1]}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "# Größe\nseeds = [0]\n", "game,DQN™\npong,1", '{"½·µ":{"pong":[1,2]}}'])
def test_a_text_full_of_signs_is_not_taken_for_another_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("cell", "with_point", "with_comma"),
    [
        ("1,234", 1234, 1.234),
        ("0,125", None, 0.125),
        ("12,34", None, 12.34),
        ("+1,200.50", 1200.5, None),
        ("-1.000.000", None, -1e6),
        ("1234.567", 1234.567, None),
        ("1,500e2", 150_000, 150),
        ("1_000", None, None),
        ("inf", None, None),
    ],
)
def test_a_mark_groups_thousands_only_where_thousands_are(cell, with_point, with_comma):
    for mark, number in (("point", with_point), ("comma", with_comma)):
        if number is None:
            with pytest.raises(InputError, match="is not a number"):
                read_number("line 2", cell, mark)
        else:
            assert read_number("line 2", cell, mark) == number


@pytest.mark.parametrize("data", [WIDE.encode("utf-16")[:-1], b"game,A\x81\npong,1"])
def test_other_bytes_are_refused_with_the_encodings_that_are_read(tmp_path, data):
    with pytest.raises(InputError, match=r"UTF-16 or Windows-1252\. Save it as UTF-8"):
        read_text(tmp_path, data)


REFUSED = {
    "game;A\nalien;1,234\npong;3": "could be 1.234 or 1234.*--decimal",
    "game;A\nalien;1.200\npong;3": "could be 1.200 or 1200",
    'game,A\nalien,"1,200"\npong,3': "could be 1.200 or 1200",
    "game;A\nalien;300,5\npong;3.5": "mixes decimal points",
    "game,A,B\nalien,1,234,500": "3 cells, but line 2 has 4",
    "game,A,B\nalien,1,234,\npong,1,2": "3 cells, but line 2 has 4",
    "game,A,B\nalien,500,600\npong,1": "3 cells, but line 3 has 2",
    "game,A,B\nalien,500,600\npong": "3 cells, but line 3 has 1",
    "game,A\nalien,500\npong,tbd": "'tbd' .line 3, column A. is not a number",
    "game,A\nalien,500\npong,inf": "not a number",
    "game,A\nalien,12%": "percentage",
    "game,A\nAlein,500\npong,1": r"'Alein' \(alien\?\)",
    "game,A\npong,1\npong,2": "line 2, column A and line 3, column A give A two scores",
    "game,A,a\npong,1,2": "two columns named",
    "game,A,\npong,1,2": "Column 3 has numbers but no name",
    ",B,,A,Game\nOurs,Paper,Ours,Paper,\n4,3,2,1,Pong": "whose 'Ours' column 1 is",
    "pong,1,2\nalien,3,4": "no header",
    "game,A\npong,1\ngame,B\nalien,500": "second table",
    "game,algorithm,score\npong,A,1\n,B,2": "Line 3 has a score but no game",
    "game,algorithm,score\npong,A,1\nalien,,500": "Line 3 has no algorithm",
    "game,score,reward\npong,1,2": "could each be the score",
    "game,policy,score\npong,x,1\npong,y,2": "'policy' may tell",
    "algorithm,game,epoch,score\nA,pong,1,2": "'epoch' does not say how much data",
    "algorithm,game,1M,2M\nA,pong,1,2": "give each a unit",
    "algorithm,game,budget,score\nA,pong,10M,2": "has no unit",
    "algorithm,game,hns\nA,pong,0.5": "normalized already",
    "game,A\nalien,0.07\nasterix,0.06\nkrull,1.19": "look normalized already",
    "game,Human,A\nboxing,1,0.3\npong,1,0.5": "normalized already",
    'game,A\npong,"1\nalien,2': "Line 2 .*quote",
    'game,A\nalien,500\npong,"1"8': "Line 3 .*quote",
    '"Our runs\ngame,A\npong,1': "Line 1 .*quote",
    "|game|A|B|\n|-|-|-|\n|pong|1|": "3 cells, but line 3 has 2",
    "|game|A|B|\n|-|-|-|\n|pong|1|2|3|": "3 cells, but line 3 has 4",
    "|game|A||\n|-|-|-|\n|pong|1|2|": "Column 3 has numbers but no name",
    "|game|A||\n|pong|1|2|": "Column 3 has numbers but no name",
    "|game|A|\n|-|-|\n|pong|18.5[1](#note)|\n|boxing|1|": "line 3.* is not a number",
    "|game|A|\n|-|-|\n|pong|18.5<sup>1</sup>|\n|boxing|1|": "line 3.* is not a number",
    "|game|A|\n|-|-|\n|pong|1|\n\n|game|B|\n|-|-|\n|pong|2|": "second table starts at line 5",
    "game,A,B\n,10M,100k\npong,1,2": "'10m' .line 2.*has no unit",
    "game,seed,steps,score\npong,0,10,1\npong,0,10,2": "restarted",
    "game,A\n": "no scores",
    "a,b\n1,2": "no column or row of Atari games",
    " \n": "empty",
}


@pytest.mark.parametrize("text", REFUSED)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text):
    with pytest.raises(InputError, match=f"^scores.csv: .*{REFUSED[text]}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(("decimal", "score"), [("point", 1234), ("comma", 1.234)])
def test_the_decimal_option_settles_an_ambiguous_number(tmp_path, decimal, score):
    assert returns_of(read_text(tmp_path, "game;A\nhero;1,234", decimal=decimal)) == {"A": {"hero": [score]}}


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("game;Human;A\nhero;30826,4;3", 3),
        ("game;Human;A\nhero;30826,4;1.200", 1200),
        ("game;Human;A\nhero;30,826;3", 3),
    ],
)
def test_a_reference_may_settle_the_decimal_mark_but_need_not_be_settled(tmp_path, text, score):
    assert returns_of(read_text(tmp_path, text)) == {"A": {"hero": [score]}}


def test_between_commas_a_point_is_a_decimal_point(tmp_path):
    scores = read_text(tmp_path, 'game,A\nboxing,7.500\npong,4\nhero,"1,200"')
    assert returns_of(scores) == {"A": {"boxing": [7.5], "hero": [1200], "pong": [4]}}
    assert not scores.warnings
    (warning,) = read_text(tmp_path, "game,A\namidar,1.200\nbreakout,380").warnings
    assert "'1.200' was read as a decimal point" in warning


@pytest.mark.parametrize(
    "text",
    [
        "|Game|A||B||\n|-|-|-|-|-|\n||Paper|Ours|Paper|Ours|\n|Pong|1|2|3|4|",
        "Game,A,A,B,B\n,Paper,Ours,Paper,Ours\nPong,1,2,3,4",
        ",A,A,B,B\n,Paper,Ours,Paper,Ours\nGame,,,,\nPong,1,2,3,4",
        "A,,B,,Game\nPaper,Ours,Paper,Ours,\n1,2,3,4,Pong",
        "Game,Human,A,,B,\n,,Paper,Ours,Paper,Ours\nPong,14.6,1,2,3,4",
    ],
)
def test_a_header_of_two_rows_names_a_series_for_each_column(tmp_path, text):
    names = ("A Paper", "A Ours", "B Paper", "B Ours")
    assert returns_of(read_text(tmp_path, text)) == {name: {"pong": [n]} for n, name in enumerate(names, 1)}


def test_markdown_tables_that_were_joined_are_pointed_out(tmp_path):
    header = "|algo|game|score|\n|-|-|-|\n"
    scores = read_text(tmp_path, f"# Short\n{header}|A|pong|1|\n\n# Long\n{header}|B|pong|2|")
    assert returns_of(scores) == {"A": {"pong": [1]}, "B": {"pong": [2]}}
    assert "2 tables were read as one" in scores.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "game,A seed 0,A seed 1,A mean\npong,1,2,1.5",
        "algorithm,game,seed_0,seed_1,mean\nA,pong,1,2,1.5",
        "game,run,A\npong,0,1\npong,1,2",
        "algorithm,game,score\nA,pong,1\nA,pong,2",
        "algorithm,game,seed,score\nA,pong,0,1\nA,pong,1,2\na,pong,1.0,2",
    ],
)
def test_runs_are_found_however_they_are_laid_out(tmp_path, text):
    assert returns_of(read_text(tmp_path, text)) == {"A": {"pong": [1, 2]}}


def test_blank_cells_and_other_games_are_listed_and_not_zero(tmp_path):
    scores = read_text(tmp_path, "game,A,lr-high\npong,1,-\nboxing,2,3\nCartPole,500,400")
    assert returns_of(scores) == {"A": {"boxing": [2], "pong": [1]}, "lr-high": {"boxing": [3]}}
    assert scores.left_out == [("scores.csv: lr-high, pong", "has no score (line 2, column lr-high)")]
    assert "'CartPole'" in scores.warnings[0]


def test_a_curve_ends_at_its_last_point_and_a_short_run_is_left_out(tmp_path):
    text = 'agent,game,seed,frames,score\nA,pong,0,"400,000",1\nA,pong,0,200k,9\nA,pong,1,200k,20'
    scores = read_text(tmp_path, text)
    (series,) = scores.series
    (run,) = series.runs["pong"]
    assert (series.regime, run.score, run.curve) == ("100k", 1, {50_000: 9, 100_000: 1})
    assert scores.left_out[0][1] == "ends at 50,000 of 100,000 steps"


def test_columns_may_be_budgets(tmp_path):
    (series,) = read_text(tmp_path, "algorithm,game,1M,200M\nA,pong,-20,20").series
    assert series.runs["pong"][0].curve == {250_000: -20, 50_000_000: 20}


def test_columns_of_settings_and_budgets_keep_series_apart(tmp_path):
    text = "algorithm,game,seed,n_step,regime,score\nA,pong,0,1,100k,1\nA,pong,1,3,100k,2\nA,pong,2,1,200M,3"
    assert returns_of(read_text(tmp_path, text)) == {
        "A (100k, n_step=1)": {"pong": [1]},
        "A (100k, n_step=3)": {"pong": [2]},
        "A (200m)": {"pong": [3]},
    }


def test_pooling_over_a_column_that_looks_like_a_setting_is_pointed_out(tmp_path):
    scores = read_text(tmp_path, "algorithm,game,seed,encoder,score\nA,pong,0,cnn,1\nA,pong,1,impala,2")
    assert "'encoder' may tell" in scores.warnings[0]


def test_raw_scores_win_over_normalized_ones_and_other_references(tmp_path):
    scores = read_text(tmp_path, "algorithm,game,human,score,human_normalized\nA,pong,9.3,14.6,7")
    assert scores.normalized()["A"].tolist() == [[1]]
    assert "other human scores" in scores.warnings[0]


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def test_a_workbook_is_read_wherever_its_table_is(tmp_path):
    rows = [["Results"], [], [None, "Game", "A", "B"], [None, "MsPacman", 1234.5, "980"], [None, "Pong", -7.25, 3, "?"]]
    data = workbook(about=[["Made in May"]], results=rows)
    assert returns_of(read_text(tmp_path, data, "scores.xlsx")) == EXPECTED


def test_sheets_without_an_algorithm_are_named_after_themselves(tmp_path):
    data = workbook(A=[["game", "score"], ["pong", 1.234]], B=[["game", "score"], ["pong", 2]])
    assert returns_of(read_text(tmp_path, data, "all.xlsx")) == {"A": {"pong": [1.234]}, "B": {"pong": [2]}}


def test_a_damaged_workbook_is_refused(tmp_path):
    (tmp_path / "cut.xlsx").write_bytes(workbook(A=[["game"]])[:300])
    with pytest.raises(InputError, match="not a readable"):
        read(tmp_path / "cut.xlsx")
