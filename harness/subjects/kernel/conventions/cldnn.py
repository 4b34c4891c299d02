"""Kernels as clDNN's own host builds and launches them."""

from collections.abc import Mapping

from pitchspec.device.build import tensor_macros
from pitchspec.harness.model.contract import Format
from pitchspec.harness.model.convention import Convention
from pitchspec.harness.model.plan import Plan


class Cldnn(Convention):
    options = ("-cl-mad-enable",)
    features = frozenset({"launch_per_group", "dense_gather"})

    def habits(self, formats: Mapping[str, Format]) -> Mapping[str, str]:
        habits = {"output_tail": "untouched", "rounding": "toward_zero"}
        return habits | {"accumulator": "f16"} if next(iter(formats.values())).dtype == "f16" else habits

    def constants(self, plan: Plan) -> tensor_macros.Constants:
        constants: tensor_macros.Constants = {"ACTIVATION_TYPE": "UNIT_TYPE"}
        for operand in plan.operands:
            constants |= tensor_macros.array_constants(operand.prefix, plan.view(operand.name))
        return constants


CONVENTION = Cldnn()
