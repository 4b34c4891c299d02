"""What is expected of a case is the same when it is worked out in pieces, or remembered from another case."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pitchspec.harness import Case, op
from pitchspec.harness.execute.workload import Workload
from pitchspec.harness.generate.generator import Generator
from pitchspec.harness.generate.space import CaseSpace
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.runs.tasks import FunctionCheck
from pitchspec.harness.subjects.libraries.ggml import adreno, experts, products
from pitchspec.reference.ops.bounds import Arithmetic, Expected, concatenated

PRODUCTS = products.mul_mat, adreno.mul_mat_large, adreno.mul_mat_glu, experts.mul_mat_id, experts.mul_mat_experts


def space_of(an_op, **header):
    (subject,) = FunctionCheck(path=Path("f"), function=lambda *arrays: None, header={"op": an_op, **header}).subjects()
    return CaseSpace(subject)


@pytest.mark.parametrize(
    ("product", "dtype"),
    [*itertools.product(PRODUCTS, ["f32", "q4_0"]), (experts.experts_glu, "f32")],
    ids=lambda each: getattr(each, "name", each),
)
def test_pieces_give_the_values_and_the_bound_of_the_whole(product, dtype, monkeypatch):
    space = space_of(product, dtypes=f"input0={dtype}", tensor_views="input0=broadcast" if dtype == "f32" else "none")
    monkeypatch.setattr("pitchspec.harness.model.plan._PIECE_ELEMENTS", 1)
    drawn = itertools.islice(Generator(space).plans("pieces", [20_000]), 30)
    plans = [plan for each in drawn if (plan := space.valid({**each.values, "m": 37, "data": "reals"}))]
    plans = sorted((plan for plan in plans if plan._pieces > 1), key=lambda plan: plan.weight)[:4]
    assert plans
    for plan in plans:
        arrays, undivided = (
            Workload(plan, Arithmetic()).arrays,
            replace(space.subject, op=replace(product, separable="")),
        )
        pieces, whole = (each.expect(arrays, Arithmetic())["output"] for each in (plan, Plan(undivided, plan.values)))
        assert (abs(pieces.value - whole.value) <= 1e-6 * whole.radius).all()
        np.testing.assert_allclose(pieces.radius, whole.radius, 0.3)


def test_a_piece_keeps_its_own_alternatives():
    first = Expected(np.array([1.0]), np.array([0.5]), alternatives=(np.array([7.0]),), finite=np.array([True]))
    whole = concatenated([first, Expected(np.array([2.0, 3.0]), np.zeros(2))], 0)
    assert [each.tolist() for each in (whole.value, whole.radius, *whole.alternatives, whole.finite)] == [
        [1, 2, 3],
        [0.5, 0, 0],
        [7, 2, 3],
        [True, False, False],
    ]


@op("x", output="x", parameters={"sign": (0.0, -0.0, 1.0)})
def with_sign(x, sign):
    return np.copysign(x, sign)


def test_only_a_case_with_the_same_settings_and_data_shares_what_is_expected():
    space = space_of(with_sign, tensor_views="padded")
    plan = space.read(Case.parse("v1 with_sign x=2 input0.values=3:4"))

    def expected(**changes):
        return Workload(space.valid({**plan.values, **changes}), Arithmetic()).expected["output"].value

    assert expected().tolist() == [3, 4] and expected(**{"input0.lower.x": 1, "fill": "zero"}) is expected()
    assert expected(sign=-0.0).tolist() == [-3, -4]
    assert expected(**{"input0.values": "3:5"}).tolist() == [3, 5]
