"""Runs the examples in README.md and docs/, each page from top to bottom in a folder of its own.

The folder starts with a copy of `examples/`, `benchmarks/`, `tests/kernels/` and `tests/cases/`.

- A block of any language is saved, and not run, if the paragraph before it ends like "Save this as `name.cl`:",
  that is, with the word "save", "as", a file's name in backticks, and a colon.
- A `python` block is run. A page's blocks share their names.
- In a `console` block, each line that begins with `$ ` is a shell command; a backslash continues it. What it prints,
  on either stream, must be the lines up to the next command. `...` stands for any text within a line, and on a line
  of its own for any number of lines. The exit status is checked only where `$ echo $?` shows it. Lines of progress
  are passed over.
- Any other block, such as `sh`, is not run.
"""

import multiprocessing
import os
import re
import shutil
import subprocess
import sysconfig
from concurrent.futures import ProcessPoolExecutor

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *sorted((ROOT / "spec").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SAVE = re.compile(r"\bsave\b.*\bas\s+`([^`]+)`:$", re.IGNORECASE | re.DOTALL)
PROGRESS = re.compile(r"^\[\d+/\d+\] .*\n", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)


def matches(expected, found):
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.rstrip().split("..."))) + r"\n"
        for line in expected.rstrip().splitlines()
    )
    return bool(re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in found.rstrip().splitlines())))


def run_console(block, folder, origin):
    before, *pieces = COMMAND.split(block)
    assert not before, f"{origin}: a console block begins with a command"
    environment = os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "COLUMNS": "120",
    }
    status = 0
    for command, expected in zip(pieces[::2], pieces[1::2], strict=True):
        script = f"exec 2>&1; (exit {status}); {command}"
        done = subprocess.run(["sh", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
        assert matches(expected, PROGRESS.sub("", done.stdout)), (
            f"{origin}: `{command}` printed\n{done.stdout}\nand not\n{expected}"
        )
        status = done.returncode


def run_page(page, folder):
    text = page.read_text(encoding="utf-8")
    # In another process, since an example may add a layout.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), os.chdir, (folder,)) as python:
        for block in BLOCK.finditer(text):
            (language, body), before = block.groups(), text[: block.start()]
            line = before.count("\n") + 1
            if saved := SAVE.search(before.rstrip().rpartition("\n\n")[2]):
                (folder / saved[1]).parent.mkdir(parents=True, exist_ok=True)
                (folder / saved[1]).write_text(body, encoding="utf-8")
            elif language == "console":
                run_console(body, folder, f"{page.name}:{line}")
            elif language == "python":
                runner = "import __main__; exec(compile(code, page, 'exec'), vars(__main__))"
                python.submit(exec, runner, {"code": "\n" * line + body, "page": str(page)}).result()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.slow
def test_page(page, tmp_path):
    for name in ("examples", "benchmarks", "tests/kernels", "tests/cases"):
        shutil.copytree(ROOT / name, tmp_path / name)
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nn = 1\n```\n\n```python\nassert n == 2\n```\n",
        "Save this as `a.txt`:\n\n```\none\ntwo\n```\n\n```console\n$ cat a.txt\no...\n```\n",
        "```console\n$ false\n$ echo $?\n0\n```\n",
    ],
)
def test_a_wrong_example_fails(text, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md", tmp_path)
