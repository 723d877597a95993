from torchsal.evaluation.tables import latex, markdown

NAME = "[a_b] 5% & $x^2$ | <b>\n*c* -- \\input{~}#"
SCORES = {
    "A|B_": {
        NAME: {"max_f": 0.9001, "mae": 0.2, "voc_overlap_std": 0.1},
        "plain": {"max_f": 0.9004, "mae": 0.1, "voc_overlap_std": 0.2},
    }
}
KEYS = ["max_f", "mae", "voc_overlap_std"]


def test_markdown_bolds_the_best_as_printed_and_keeps_names_text():
    assert markdown(SCORES, KEYS).splitlines() == [
        r"| method | A\|B\_ max F ↑ | A\|B\_ MAE ↓ | A\|B\_ overlap SD |",
        "| --- | ---: | ---: | ---: |",
        r"| \[a\_b\] 5% &amp; \$x^2\$ \| &lt;b&gt; \*c\* -- \\input{\~}# | **0.900** | 0.200 | 0.100 |",
        "| plain | **0.900** | **0.100** | 0.200 |",
    ]


def test_latex_does_the_same():
    lines = latex(SCORES, KEYS).splitlines()
    assert lines[0] == r"\begin{tabular}{l|ccc}"
    assert lines[2] == r" & \multicolumn{3}{c}{A\textbar{}B\_} \\"
    assert lines[5:7] == [
        r"{[}a\_b{]} 5\% \& \$x\textasciicircum{}2\$ \textbar{} \textless{}b\textgreater{} {*}c{*} -{}-"
        r" \textbackslash{}input\{\textasciitilde{}\}\# & \textbf{0.900} & 0.200 & 0.100 \\",
        r"plain & \textbf{0.900} & \textbf{0.100} & 0.200 \\",
    ]
