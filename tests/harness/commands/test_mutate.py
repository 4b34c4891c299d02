import pytest
from typer.testing import CliRunner

from pitchspec.harness import Check
from pitchspec.harness.cli.commands import app
from pitchspec.harness.runs.mutation import mutants
from support import ROOT

FIRST = ROOT / "tests/kernels/first"


def mutate(*arguments):
    return CliRunner().invoke(app, ["mutate", *map(str, arguments)])


def test_every_kind_is_planted_at_its_place_and_none_in_a_comment():
    (kernel,) = Check(path=FIRST / "k17.cl").kernels()
    source = kernel.template.source
    found = mutants(source, 0)
    assert {"operator", "bound", "swapped macro", "dropped offset", "dropped barrier"} <= {m.kind for m in found}
    for mutant in found:
        line = source.line(mutant.file, mutant.line)
        assert line[mutant.column - 1 :].startswith(mutant.old) and not line.startswith("//")
        assert mutant.planted_in(kernel).template.source.text != source.text


@pytest.mark.slow
def test_a_precondition_that_hides_faults_lets_them_survive():
    assert "6 caught, 0 survived" in mutate(FIRST / "k12.cl", "--examples", 30).output
    weak = mutate(FIRST / "k12.cl", "--examples", 30, "--precondition", "INPUT0_FEATURE_NUM == OUTPUT_FEATURE_NUM")
    assert weak.exit_code == 0
    assert "survived k12.cl:15:48: swapped macro" in weak.output and "4 caught, 2 survived" in weak.output


def test_a_failing_kernel_is_not_mutated():
    done = mutate(FIRST / "k06.cl")
    assert done.exit_code == 1 and "survived" not in done.output
