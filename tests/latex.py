"""Set reports' paragraphs and tables as the ACL's style would: on A4, in two columns of Times."""

import subprocess

from wazn.reports.outline import outline_of
from wazn.reports.render.verdict_float import verdict_float

PREAMBLE = r"""\documentclass[11pt,a4paper,twocolumn]{article}
\usepackage[margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage[T1]{fontenc}
\usepackage{times,booktabs,natbib}
\begin{document}
"""


def compiled(reports, folder, ending=""):
    """The log of pdflatex, which must succeed."""
    pages = []
    for number, found in enumerate(reports):
        (own := folder / str(number)).mkdir()
        (own / "methods.tex").write_text(found.methods("latex"), "utf-8")
        (own / "verdicts.tex").write_text(verdict_float(outline_of(found).paper.table), "utf-8")
        pages.append(rf"\input{{{number}/verdicts}}\input{{{number}/methods}}\clearpage")
    (folder / "paper.tex").write_text("\n".join([PREAMBLE, *pages, ending, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    log = (folder / "paper.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    return log
