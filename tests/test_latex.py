import subprocess

import pytest
from example_findings import AWKWARD, example_findings

from structural_fuzzing.report.latex import escape, latex_tables

LONG = [f"number_of_times_at_bat_in_season_{year}" for year in range(1990, 1996)]


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("50% #1", r"50\% \#1"),
        ("[a]*", "{[}a{]}{*}"),
        ("a\n\nb", "a b"),
        ("a---b", "a-{}-{}-b"),
        ("Λ and λ", r"$\Lambda$ and $\lambda$"),
        ("größe", "größe"),
    ],
)
def test_escape(text, latex):
    assert escape(text) == latex


def test_a_table_holds_the_findings_numbers():
    importance = latex_tables(example_findings()).split("tab:importance")[1].splitlines()
    assert importance[2:5] == [
        r"\toprule",
        r"Dimension & $\Delta$ & Interval & Alone & Shapley & Verdict & Replaced by \\",
        r"\midrule",
    ]
    assert importance[5] == r"age & 0.0600 & 0.0450 to 0.0750 & 0.150 & 0.100 & needed & -- \\"


def compiled(findings, folder):
    """The text of the typeset pages, and TeX's log."""
    (folder / "tables.tex").write_text(latex_tables(findings), encoding="utf-8")
    paper = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables}\end{document}"
    )
    (folder / "paper.tex").write_text(paper)
    for command in ["pdflatex", "-halt-on-error", "paper"], ["pdftotext", "-layout", "paper.pdf"]:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stdout.decode(errors="replace")
    return [(folder / name).read_text(errors="replace") for name in ("paper.txt", "paper.log")]


@pytest.mark.docs
def test_awkward_names_compile_and_print_as_typed(tmp_path):
    text, _ = compiled(example_findings([*AWKWARD, "größe α", "a`b!`"]), tmp_path)
    for name in "& <c> $5", "$x$", "50%", "[a]", "\\y", '}|--"':
        assert name in text


@pytest.mark.docs
@pytest.mark.parametrize("names", [["a", "b", "c"], LONG, [f"column {i}" for i in range(30)]])
def test_the_tables_fit_the_page(names, tmp_path):
    text, log = compiled(example_findings(names, costs=True), tmp_path)
    assert "Table 7" in text and "Overfull" not in log and "Float too large" not in log
