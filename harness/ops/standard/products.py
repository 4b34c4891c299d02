from pitchspec.harness.model.op import SIZE

from .call import AXES, Call
from .common import Sizes, attributes, result, standard, tensor, truncating
from .hard import within_range
from .settings import FEW, broadcasts, presence

MATRICES = dict.fromkeys("mkn", SIZE)
BATCHES = dict.fromkeys(AXES[:-2], FEW) | broadcasts(0, 1, sets=("b", "f", "z", "vw"))
_factor = within_range(2, lambda call: 8 * call["k"])


def product_shapes(call: Call) -> Sizes:
    """The last two axes hold the matrices."""
    batch = [call[letter] for letter in call.letters[:-2]]
    first, second, (m, k, n) = call.broadcast(0, batch), call.broadcast(1, batch), (call[size] for size in "mkn")
    return {"input0": [*first, m, k], "input1": [*second, k, n], "output": [*map(max, first, second), m, n]}


def _gemm_shapes(call: Call) -> Sizes:
    m, k, n = (call[size] for size in "mkn")
    return {
        "input0": [k, m] if call["transA"] else [m, k],
        "input1": [n, k] if call["transB"] else [k, n],
        "input2": call.broadcast(2, [m, n]) if call["bias"] else None,
        "output": [m, n],
    }


OPS = [
    standard(
        "MatMul",
        tensor(0, _factor, axes=("m", "k")),
        tensor(1, _factor, axes=("k", "n")),
        outputs=[result(axes=("m", "n"))],
        sizes=MATRICES | BATCHES,
        shapes=product_shapes,
        terms=lambda call: call["k"],
        about=(["(..., m, k)", "(..., k, n)"], ["(..., m, n)"]),
    ),
    standard(
        "Gemm",
        tensor(0, _factor, axes=("row", "column")),
        tensor(1, _factor, axes=("row", "column")),
        tensor(2, _factor, absent=True, axes=("m", "n")),
        outputs=[result(axes=("m", "n"))],
        sizes=MATRICES | presence("bias") | broadcasts(2, sets=("b", "b", "f")),
        passed=attributes("Gemm", alpha=(2.0, -0.5), beta=(0.0, -2.0, 0.25), transA=[1], transB=[1]),
        shapes=_gemm_shapes,
        compute=truncating,
        terms=lambda call: call["k"],
        about=(["a, (m, k) unless transposed", "b, (k, n) unless transposed", "c, which broadcasts"], ["(m, n)"]),
    ),
]
