"""Facts about a source come from its tokens after preprocessing, and facts about options from parsed options."""

from pathlib import Path

import numpy as np
import pytest

from launching import launched
from pitchspec.device.build.builder import Builder
from pitchspec.device.build.template import Template
from pitchspec.device.emulate.emulation import uses_sub_groups
from pitchspec.device.errors import BuildError, BuildLimit
from pitchspec.device.sanitizer.backend import Sanitizer
from pitchspec.device.source import preprocessor
from pitchspec.device.source.files import load_source
from pitchspec.device.source.numbers import numbers_in
from pitchspec.device.source.options import parse_options
from pitchspec.device.source.preprocessor import all_branches, preprocess


def source(text):
    return load_source([(Path("k.cl"), text)])


def reader(text, backend, *options):
    return Builder(backend, Template(source(text), helpers=False), options, None).reader


def kernel(body, before="", **given):
    text = f"{before}\n__kernel void k(__global int* p) {{\n{body}\n}}"
    return preprocess(source(text), {name: str(value) for name, value in given.items()}).code.reached_from("k")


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
    numbers = numbers_in(code.tokens)
    assert {n for n, is_limit in numbers.items() if is_limit} >= {300, 200, 2048}
    assert (numbers[7], numbers.keys() & {77, 30}) == (False, set())


def test_a_source_is_read_again_only_for_other_values_of_what_it_asks(backends):
    read = reader("#ifdef M\n#if N > 1\nint a = M;\n#endif\n#endif\n", backends.main).code
    first, same, other = (read({"M": m, "N": n}) for m, n in ((1, 2), (5, 2), (1, 1)))
    assert first is same and ("a" in first.names, "a" in other.names) == (True, False)


def test_a_number_that_is_pasted_is_put_in(backends):
    read = reader("#define P(a, b) a##b\n#define Q(a, b) P(a, b)\nQ(float, N) v = M;", backends.main).code
    assert [read({"N": n, "M": 3}).tokens for n in (2, 4)] == [[f"float{n}", "v", "=", "M", ";"] for n in (2, 4)]


def test_an_open_condition_keeps_all_its_branches():
    text = "#if A\n#define M 1\n#else\n#define M 0\n#endif\n#if M\nint a;\n#else\nint b;\n#endif\n#if 0\nint c;\n#endif"
    found = all_branches(source(text), lambda name: name == "A")
    assert (found.code.names & {"a", "b", "c"}, found.macros) == ({"a", "b"}, {"M": {"0", "1"}})


@pytest.mark.parametrize(
    ("text", "error", "said"),
    [
        ("".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40", BuildLimit, "expands past"),
        ("#ifdef\n#endif", BuildError, "k.cl:1.*macro name missing"),
        ("#include NAME", BuildError, "k.cl:1"),
    ],
    ids=["too long", "malformed", "no file"],
)
def test_what_cannot_be_read_is_refused(backends, monkeypatch, text, error, said):
    monkeypatch.setattr(preprocessor, "MAX_EXPANDED_BYTES", 2**16)
    with pytest.raises(error, match=said):
        reader(text, backends.main).code({})


def test_the_compiler_is_asked_for_its_own_macros():
    text = """#if defined __SPIR__ && __OPENCL_C_VERSION__ == CL_VERSION_1_2 && !defined(cl_no_such) && OPTION == 3
    int yes;\n#else\nint no;\n#endif"""
    with Sanitizer() as worker:
        assert reader(text, worker, "-D", "OPTION=3").code({}).names == {"int", "yes"}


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


def test_a_reading_is_not_reused_once_one_of_its_names_is_given_as_text(backends):
    read = reader("int n = SIZE;", backends.main).code
    readings = [read(given).tokens[3] for given in ({}, {"SIZE": "4"}, {"SIZE": 5}, {"SIZE": "6"})]
    assert readings == ["SIZE", "4", "SIZE", "6"]


@pytest.mark.parametrize("group", ["undef", "everything"])
def test_a_condition_sees_its_values_though_the_source_silences_warnings(backends, group):
    text = (
        f'#pragma clang diagnostic ignored "-W{group}"\n#if N > 2 && __OPENCL_C_VERSION__ > CL_VERSION_1_0\nyes\n#endif'
    )
    read = reader(f"{text}\n#if CL_VERSION_1_0\nknown\n#endif", backends.main).code
    assert [read({"N": n}).tokens for n in (2, 3)] == [["known"], ["yes", "known"]]


def test_strings_keep_their_dollars_and_get_the_digits_of_a_number(backends):
    read = reader('#define S(x) #x\n#define T(x) S(x)\n"$a$" T(N) $b$ M', backends.main).code
    assert "".join(read({"N": 12, "M": 3}).tokens) == '"$a$""12"$b$M'


def test_a_version_can_be_pasted(backends):
    text = "#define P(a, b) a##b\n#define Q(a, b) P(a, b)\nQ(v, __OPENCL_C_VERSION__)"
    assert reader(text, backends.main, "-cl-std=CL1.2").code({}).tokens == ["v120"]


def test_an_include_that_a_macro_names_is_read_like_any_other(backends, tmp_path):
    (tmp_path / "2.h").write_bytes(b"\xef\xbb\xbf#pragma once\r\n#ifdef __OPENCL_VERSION__\r\ntwo\r\n#endif\r\n")
    (tmp_path / "3.h").write_text("three\n")
    text = '#define S(x) #x\n#define NAME(n) S(n.h)\n#include NAME(N) // why\n#include "2.h"\n__LINE__'
    template = Template(load_source([(tmp_path / "k.cl", text)]), helpers=False)
    read = Builder(backends.main, template, (), None).reader.code
    assert [read({"N": n}).tokens for n in (2, 3)] == [["two", "5"], ["three", "two", "5"]]
    with pytest.raises(BuildError, match=r"k\.cl:3.*4\.h"):
        read({"N": 4})


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("#undef M_PI\n__constant int M_PI = 7;", "*p = M_PI;"),
        ("#undef N", "const int N = 7; *p = N;"),
        ("#define P(a, b) a##b\n#define U_float 7", "\n#pragma unroll P(U_, float)\nfor (int n = 0; n < 7; ++n) ++*p;"),
    ],
    ids=["a macro of the compiler is freed", "one of ours is", "a pragma pastes a name"],
)
def test_macros_that_the_compiler_must_still_see(backends, before, body):
    text = f"{before}\n__kernel void k(__global int* p) {{ {body} }}"
    assert launched(backends.main, text, [np.zeros(1, np.int32)], given={"N": 3}).arrays[0].tolist() == [7]
