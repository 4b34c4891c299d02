"""The models of findings V1 to V4 and V6 to V8, on OpenVINO's GPU plugin. It needs OpenVINO alone.

V4, V7 and V8 print wrong values. The others read past a buffer and give the right ones, so run them under a memory
checker.
"""

import numpy as np
import openvino
from openvino import opset15 as ops

WINDOW = [1, 1], [0, 0], [0, 0], [1, 1]


def ones(*shape):
    return np.ones(shape, np.float32)


CASES = {
    "V1": (ones(1, 2, 7, 7), lambda x: ops.convolution(x, ones(64, 2, 1, 1), *WINDOW)),
    "V2": (
        ones(1, 1, 1, 1),
        lambda x: ops.add(ops.convolution(x, ones(3, 1, 1, 1), *WINDOW), ones(1, 3, 1, 1).cumsum(1)),
    ),
    "V3": (ones(1, 2, 1, 1), lambda x: ops.group_convolution(x, ones(2, 1, 1, 1, 1), *WINDOW)),
    "V4": (np.array([0, -200], np.float32).reshape(1, 2, 1, 1), lambda x: ops.log_softmax(x, 1)),
    "V6": (ones(2, 1), lambda x: ops.matmul(x, 2 * ones(1, 1), False, False)),
    "V7": (
        np.arange(6, dtype=np.float16).reshape(2, 1, 3, 1),
        lambda x: ops.matmul(x, np.array([[1, 10]], np.float16), False, False),
    ),
    "V8": (
        ones(2, 3, 3, 5, 4),
        lambda x: ops.convolution(x, ones(1, 3, 1, 1, 1), [1, 1, 1], [0, 0, 0], [0, 0, 1], [1, 1, 1]),
    ),
}

for name, (data, build) in CASES.items():
    given = ops.parameter(data.shape, data.dtype)
    model = openvino.Model([build(given)], [given])
    precision = "f16" if data.dtype == np.float16 else "f32"
    for device in ("GPU", "CPU"):
        result = openvino.Core().compile_model(model, device, {"INFERENCE_PRECISION_HINT": precision})(data)[0]
        print(name, device, result.ravel()[:6])
