"""Facts about a source come from its tokens after preprocessing, and facts about options from parsed options."""

from pathlib import Path

import pytest

from pitchspec.device import preprocessor
from pitchspec.device.builder import Builder
from pitchspec.device.emulation import uses_sub_groups
from pitchspec.device.options import parse_options
from pitchspec.device.preprocessor import Preprocessor
from pitchspec.device.program import Template
from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.source import load_source


def kernel(body, before="", **given):
    text = f"{before}\n__kernel void k(__global int* p) {{\n{body}\n}}"
    return Preprocessor(text).read(given)[0].reached_from("k")


@pytest.mark.parametrize(
    ("before", "body", "uses"),
    [
        ("", "atomic_add(p, 1);", True),
        ("#define OP(name) atomic_##name", "OP(inc)(p);", True),
        ("void bump(__global int* p) { atom_add(p, 1); }", "bump(p);", True),
        ("", "#if N > 2\natomic_fetch_add_explicit(p, 1);\n#endif", True),
        ("", "#if N > 3\natomic_add(p, 1);\n#endif", False),
        ("", "int atom_count, atomic_add_total; // atomic_add(p, 1)", False),
        ("", 'printf("atomic_add(p)");', False),
        ("#define UNUSED atomic_add(p, 1)", "", False),
        ("#define atomic_add(p, v) (*p += v)", "atomic_add(p, 1);", False),
        ("int atomic_min(int a) { return a; }", "atomic_min(1);", False),
        ("__kernel void other(__global int* p) { atomic_inc(p); }", "", False),
    ],
)
def test_atomics(before, body, uses):
    assert kernel(body, before, N=3).uses_atomics == uses


def test_barriers_sub_groups_and_attributes():
    innocent = kernel("int reqd_work_group_size, structure, vload_count, get_sub_group_id; my_barrier(1);")
    guilty = kernel("CAT(float, 4) v; SYNC; get_sub_group_id();", "#define CAT(a, b) a##b\n#define SYNC barrier(1)")
    for code, wanted in ((innocent, False), (guilty, True)):
        assert [code.uses_barriers, uses_sub_groups(code)] == [wanted] * 2
    assert innocent.attribute("reqd_work_group_size") is None
    assert kernel("", "#define W 8\n__attribute__((reqd_work_group_size(W, 1, 1)))").attribute(
        "reqd_work_group_size"
    ) == ["8", ",", "1", ",", "1"]


def test_numbers_in_any_spelling_and_which_are_limits():
    code = kernel(
        "int t[] = {7, 9}; if (n < TILE || n == 0xC8UL) n = min(n, 1 << 11) * 1.25e-30f; // 77",
        "#define TILE (12 * 25)",
    )
    assert {n for n, is_limit in code.numbers.items() if is_limit} >= {300, 200, 2048}
    assert (code.numbers[7], code.numbers.keys() & {77, 30}) == (False, set())


def test_a_source_is_read_again_only_for_other_values_of_what_it_asks():
    reader = Preprocessor("#ifdef M\n#if N > 1\nint a = M;\n#endif\n#endif\n")
    first, same, other = (reader.read({"M": m, "N": n})[0] for m, n in ((1, 2), (5, 2), (1, 1)))
    assert first is same and ("a" in first.names, "a" in other.names) == (True, False)


def test_an_undecided_condition_keeps_all_its_branches():
    text = "#if A\n#define M 1\n#else\n#define M 0\n#endif\n#if M\nint a;\n#else\nint b;\n#endif\n#if 0\nint c;\n#endif"
    code, _ = Preprocessor(text, undecided=lambda name: name == "A").read({})
    assert (code.names & {"a", "b", "c"}, code.macros) == ({"a", "b"}, {"M": {"0", "1"}})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40", "expand past"),
        ("#ifdef\n#endif", "malformed"),
        ("#include NAME", "left to the compiler"),
    ],
)
def test_what_cannot_be_read_is_said(monkeypatch, text, said):
    monkeypatch.setattr(preprocessor, "MAX_EXPANDED_TOKENS", 1000)
    assert said in Preprocessor(text).read({})[0].unread


def test_the_compiler_is_asked_for_its_own_macros():
    text = """#if defined __SPIR__ && __OPENCL_C_VERSION__ == CL_VERSION_1_2 && !defined(cl_no_such) && OPTION == 3
    int yes;\n#else\nint no;\n#endif"""
    with Sanitizer() as worker:
        builder = Builder(worker, Template(load_source([(Path("k.cl"), text)])), ["-D", "OPTION=3"], None)
        assert builder.entry_code({}).names == {"int", "yes"}


@pytest.mark.parametrize(
    ("words", "flushes", "finite"),
    [
        ("-Duse_math=1 -I math -D -cl-fast-relaxed-math", False, False),
        ("-cl-finite-math-only", False, True),
        ("-cl-denorms-are-zero", True, False),
        ("-cl-unsafe-math-optimizations", True, False),
        ("-cl-fast-relaxed-math", True, True),
    ],
)
def test_options(words, flushes, finite):
    options = parse_options(words.split())
    assert (options.flushes, options.finite_only) == (flushes, finite)


def test_defines_and_folders_among_options():
    assert parse_options(["-DA", "-D", "B=x=1", "-DC", "-UC", "-Ione", "-I", "two"])[:2] == (
        {"A": "1", "B": "x=1"},
        ["one", "two"],
    )


def test_a_reading_is_not_reused_once_one_of_its_names_is_given_as_text():
    preprocessor = Preprocessor("int n = SIZE;")
    readings = [preprocessor.read(given)[0].tokens[3] for given in ({}, {"SIZE": "4"}, {"SIZE": 5}, {"SIZE": "6"})]
    assert readings == ["SIZE", "4", "SIZE", "6"]
