"""Add a source archive of the project, and a link to its repository, to the site."""

import os
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from sphinx.application import Sphinx
from sphinx.config import Config

# An allowlist of glob patterns, so that a reader's data and decision files are never published.
PROJECT_FILES = """
    _config.yml _toc.yml CHANGELOG.md CITATION.cff LICENSE Makefile README.md pyproject.toml
    requirements.txt .gitignore .python-version .ci/run .github/workflows/* book/.jupyter/*.json
    book/[0-9][0-9]-*.ipynb book/*.md book/api/*.md book/*/*.py book/_static/*
    cbc/**/*.py cbc/py.typed cbc/*/*.csv* tests/**/*.py tests/book/settings/* tests/fixtures/**/*
    benchmarks/**/*.py benchmarks/**/*.R benchmarks/**/requirements.txt benchmarks/results/*
""".split()  # noqa: SIM905


def write_archive(app: Sphinx, error: Exception | None) -> None:
    """Write the project files to cbc.zip in the output directory."""
    source_directory = Path(app.srcdir)
    project_paths = {
        path
        for pattern in PROJECT_FILES
        for path in source_directory.glob(pattern)
        if path.is_file()
    }
    with ZipFile(
        Path(app.outdir, "cbc.zip"), "w", ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for path in sorted(project_paths):
            archive.write(path, Path("cbc", path.relative_to(source_directory)))


def link_repository(app: Sphinx, config: Config) -> None:
    """Add a repository button, if the environment of a GitHub workflow names the repository."""
    if repository := os.environ.get("GITHUB_REPOSITORY"):
        config.html_theme_options |= {
            "repository_url": f"{os.environ['GITHUB_SERVER_URL']}/{repository}",
            "repository_provider": "github",
            "use_repository_button": True,
        }


def setup(app: Sphinx) -> None:
    app.connect("config-inited", link_repository)
    app.connect("build-finished", write_archive)
