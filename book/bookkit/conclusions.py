"""Write the chapters' stored verdicts to conclusions.md, or check them against other seeds.

Usage, from the directory `book`: python -m bookkit.conclusions [--seeds]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode

from bookkit.reruns import BOOK, CHAPTERS, get_settings, read_notebook, rerun_notebook

PAGE = BOOK / "conclusions.md"
TABLES_PATTERN = re.compile(r"(?<=<!-- verdicts start -->\n).*(?=<!-- verdicts end -->)", re.DOTALL)
EXTRA_SEED_COUNT = 2


def iterate_verdicts(notebook: NotebookNode) -> Iterator[dict[str, str]]:
    """Yield each verdict in the outputs of `notebook`, with the `heading` of its section."""
    heading = ""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^#+ (.*)", cell.source, re.MULTILINE)][-1]
        for output in cell.get("outputs", []):
            if "verdict" in output.get("metadata", {}):
                yield output.metadata.verdict | {"heading": heading}


def _format_table(path: Path, is_paper_claim: bool) -> str:
    """Return a Markdown table of verdicts from the notebook at `path`.

    If `is_paper_claim` is true, the table contains the verdicts that have a source. Otherwise it
    contains the verdicts that have no source.
    """
    notebook, rows = read_notebook(path), []
    for verdict in iterate_verdicts(notebook):
        if bool(source := verdict["source"]) == is_paper_claim:
            link = f"{path.name}#{verdict['heading'].replace(' ', '-')}"
            claim = verdict["claim"].rstrip(".") + (f" ({source})" if source else "")
            dependencies = verdict["depends_on"][0].upper() + verdict["depends_on"][1:]
            cells = [claim, f"[**{verdict['outcome']}**]({link})", dependencies]
            rows.append(f"| {' | '.join(' '.join(cell.split()) for cell in cells)} |\n")
    title = notebook.cells[1].source.splitlines()[0].removeprefix("# ")
    header = f"\n**Chapter {title}**\n\n| Claim | Verdict | Depends on |\n|---|---|---|\n"
    return header + "".join(rows) if rows else ""


def render_page() -> str:
    """Return the text of conclusions.md, with its tables regenerated from the stored outputs."""
    tables = "".join(
        f"\n## {title}\n" + "".join(_format_table(path, is_paper_claim) for path in CHAPTERS)
        for title, is_paper_claim in [("The paper's claims", True), ("Our own questions", False)]
    )
    return TABLES_PATTERN.sub(lambda _: f"{tables}\n", PAGE.read_text(encoding="utf-8"))


def find_seed_dependent_verdicts(path: Path) -> Iterator[str]:
    """Yield a message for each verdict of the notebook at `path` whose outcome depends on `seed`.

    The notebook is rerun with its `seed` setting increased by 1 to `EXTRA_SEED_COUNT`.
    """
    notebook = read_notebook(path)
    stored_verdicts, settings = list(iterate_verdicts(notebook)), get_settings(notebook)
    for seed_offset in (
        range(1, EXTRA_SEED_COUNT + 1) if stored_verdicts and "seed" in settings else ()
    ):
        seed = settings["seed"] + seed_offset
        for stored_verdict, rerun_verdict in zip(
            stored_verdicts, iterate_verdicts(rerun_notebook(path, {"seed": seed})), strict=True
        ):
            if stored_verdict["outcome"] != rerun_verdict["outcome"]:
                yield (
                    f"{path.name}, seed {seed}: "
                    f"{stored_verdict['claim']} {rerun_verdict['outcome']}"
                )


if __name__ == "__main__":
    if sys.argv[1:] == ["--seeds"]:
        messages = [message for path in CHAPTERS for message in find_seed_dependent_verdicts(path)]
        print(*messages, f"{len(messages)} verdicts change with the seed.", sep="\n")
        sys.exit(bool(messages))
    PAGE.write_text(render_page(), encoding="utf-8")
