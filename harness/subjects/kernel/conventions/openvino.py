"""Kernels of OpenVINO's custom layers, which get that host's macros and none of ours."""

import numpy as np

from pitchspec.device.build import tensor_macros
from pitchspec.harness.model.convention import Convention
from pitchspec.harness.model.plan import Plan


class OpenVino(Convention):
    def own_macros(self, plan: Plan) -> tensor_macros.Constants:
        inputs = [tensor for name, tensor in plan.tensors.items() if name not in plan.outputs]
        macros: tensor_macros.Constants = {"NUM_INPUTS": len(inputs)}
        macros |= tensor_macros.array_with_size("GLOBAL_WORKSIZE", plan.dispatches[0].global_size, "size_t")
        macros |= tensor_macros.array_with_size("LOCAL_WORKSIZE", plan.dispatches[0].local_size or (), "size_t")
        for stem, tensors in (("INPUT", inputs), ("OUTPUT", plan.outputs.values())):
            for port, tensor in enumerate(tensors):
                macros |= tensor_macros.custom_layer_constants(f"{stem}{port}", tensor)
        return macros

    def spelt(self, number: float) -> str:
        """As `std::to_string` does: six decimals and no suffix, so 1e-7 is 0."""
        return f"{np.float32(number):f}"


CONVENTION = OpenVino()
