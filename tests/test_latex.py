import re
import subprocess

import numpy as np
import pytest
from example_findings import AWKWARD, example_findings, in_units

import structural_fuzzing as sf
from structural_fuzzing.markup.latex import escape
from structural_fuzzing.report.latex import latex_tables
from structural_fuzzing.source import LossName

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
        r"Dimension & $\Delta$ & 95\% interval & p & Verdict & Replaced by \\",
        r"\midrule",
    ]
    assert importance[5] == r"age & 0.0600 & 0.0450 to 0.0750 & \textless{}0.001 & needed & -- \\"


def test_tables_come_as_they_are_named():
    latex = latex_tables(example_findings(), ["front", "importance"])
    assert re.findall(r"tab:(\w+)", latex) == ["front", "importance"]
    assert r"$\Delta$ is the fall in AUC when" in latex
    assert latex_tables(example_findings(), "front") == latex_tables(example_findings(), ["front"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("fronts", "no table called 'fronts'.*'front'"), ("ablation", "This study has no table")],
)
def test_a_table_that_cannot_be_had_is_refused_by_name(name, message):
    with pytest.raises(ValueError, match=message):
        latex_tables(example_findings(), [name])


def compiled(latex, folder):
    """The text of the typeset pages, and TeX's log."""
    (folder / "tables.tex").write_text(latex, encoding="utf-8")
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
    text, _ = compiled(latex_tables(example_findings([*AWKWARD, "größe α", "a`b!`"])), tmp_path)
    for name in "& <c> $5", "$x$", "50%", "[a]", "\\y", '}|--"':
        assert name in text


@pytest.mark.docs
@pytest.mark.parametrize("names", [["a", "b", "c"], LONG, [f"column {i}" for i in range(30)]])
def test_the_tables_fit_the_page(names, tmp_path):
    findings = in_units(example_findings(names, costs=True), 8e10, LossName("mean squared error"))
    text, log = compiled(latex_tables(findings), tmp_path)
    assert "Table 10" in text and "Overfull" not in log and "Float too large" not in log


@pytest.mark.docs
def test_the_tables_of_an_ablation_and_a_held_out_study_compile(tmp_path):
    def run(on, seed):
        return 80 + 2 * on["mix_up"] + np.random.default_rng([seed, *on.values()]).normal()

    ablation = sf.ablate(run, ["mix_up", "R&D"], higher_is_better=True, progress=False)
    poisons = sf.datasets.load_poisons()
    held_out = sf.held_out_study(poisons, ["poison", "treat"], "time")
    text, log = compiled(ablation.to_latex() + held_out.to_latex(), tmp_path)
    assert "±" in text and "R&D" in text and "additive" in text and "Overfull" not in log
