"""Gives the site the repository's own layout, so that a relative link works in both."""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]


def on_files(files, config):
    pages = [*ROOT.glob("*.md"), *ROOT.glob("spec/*.md"), *ROOT.glob("docs/**/*.md")]
    links = (page.parent / link for page in pages for link in re.findall(r"\]\(([^)#:]+)", page.read_text("utf-8")))
    paths = {os.path.relpath(path, ROOT) for path in (*pages, *links) if path.is_file()}
    theme = [file for file in files if file.src_dir != config.docs_dir]
    return Files([*theme, *(File(path, str(ROOT), config.site_dir, False) for path in sorted(paths))])


def on_page_markdown(markdown, **_):
    """GitHub needs a backslash before a bar in a table's code, and Python-Markdown would show it."""
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace("\\|", "|"), markdown)
