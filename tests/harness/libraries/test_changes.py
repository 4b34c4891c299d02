"""What an edit can affect: the host's functions that a diff lies in, and the results of earlier runs."""

import difflib
from pathlib import Path

import pytest

from pitchspec.harness import Result
from pitchspec.harness.audits.hunks import edited_functions
from pitchspec.harness.runs.earlier import EarlierResults
from pitchspec.harness.subjects.libraries.interface import HostFunction

HOST = """int tile = 16;
void add() {
    int n = tile;
    auto half = [&] {
        return n / 2;
    };
}
int unused = 0;

void mul() {
    launch();
    finish();
#define TWICE(x) \\
    x + x
}
struct Extra {
    int offset = 0;
};
"""


def functions_in(text):
    lines = text.splitlines()
    for start, line in enumerate(lines):
        if line.endswith("{"):
            indent = line[: len(line) - len(line.lstrip())]
            end = next(n for n in range(start, len(lines)) if lines[n].startswith(indent + "}"))
            yield HostFunction(Path(line.split()[1].strip("()")), range(start + 1, end + 2), start)


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("launch();", "launch(1);", ["mul"]),
        ("    finish();\n", "", ["mul"]),
        ("    launch();\n", "", ["mul"]),
        ("finish();", "// finish();", ["mul"]),
        ("n / 2", "n / 3", ["add"]),
        ("int unused = 0;\n", "int unused = 0;\n\n// Helps.\nvoid helper() {\n    go();\n}\n", ["helper"]),
        ("int unused", "// A remark.\nint unused", []),
        ("int unused", "// A remark that swallows the next line. \\\nint unused", None),
        ("tile = 16", "tile = 32", None),
        ("int unused = 0;\n", "", None),
        ("int unused", "// int unused", None),
        ("    int n", "#define launch()\n    int n", None),
        ("tile = 16", "tile = 16", None),
        ("x + x", "x * x", None),
        ("int offset", "char offset", None),
        ("int unused = 0;\n", "void helper() {\n    go();\n}\n", None),
    ],
)
def test_an_edit_is_put_down_to_functions_only_if_it_lies_within_them(old, new, names):
    text = HOST.replace(old, new)
    diff = "".join(difflib.unified_diff(HOST.splitlines(True), text.splitlines(True), n=0))
    edited = edited_functions(diff, text, [*functions_in(text)])
    assert (edited and [str(each.file) for each in edited]) == names


def test_no_result_is_kept_for_a_file_that_was_saved_during_the_run(tmp_path):
    (kernel := tmp_path / "k.cl").write_text("right")
    result, files = Result(name="k", status="passed"), [str(kernel)]

    def now():
        return EarlierResults(str(tmp_path), EarlierResults.states_of([kernel]))

    at_start = now()
    kernel.write_text("mended")
    at_start.keep(result, files)
    now().keep(result, [*files, "/some/other/file.h"])
    assert at_start.recall() is None and now().recall() is None
    now().keep(result, files)
    assert now().recall() == result and at_start.recall() is None and now().within("seed 1").recall() is None
