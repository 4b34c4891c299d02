"""Addresses against OpenVINO's own index functions, which its GPU plugin carries as text."""

import ctypes
import importlib.util
import itertools
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pitchspec.device.build import tensor_macros
from pitchspec.reference import Tensor

PACKAGE = importlib.util.find_spec("openvino")
pytestmark = pytest.mark.skipif(not (PACKAGE and shutil.which("cc")), reason="it needs openvino and a C compiler")

# By format: the macro that upstream's reorder uses for it, and what follows the coordinates.
MACROS = {
    "giy_xs_os_xsv2_osv16__ao32": ("GIY_XS_OS_XSV2_OSV", ", 16"),
    "giy_xs_os_xsv2_osv8__ao32": ("GIY_XS_OS_XSV2_OSV", ", 8"),
    "iy_xs_os_xsv2_osv16__ao32": ("IY_XS_OS_XSV2_OSV", ", 16"),
    "gi_yxs_os_yxsv2_osv16": ("GI_YXS_OS_YXSV2_OSV", ", 16"),
    **{
        name: (name.upper(), "")
        for name in (
            *(f"gs_oi_yxs_gsv{n}_yxsv4" for n in (4, 16, 32)),
            *(f"os_is_{axes}_osa4_isa8_osv8_isv4_swizzled_by_4" for axes in ("yx", "zyx")),
            *("os_is_yx_osv32_isv4_swizzled_by_2", "os_is_yx_osa4_isa8_osv8_isv4", "os_is_zyx_isa8_osv16_isv4"),
            *("g_os_zyx_is_osv32_isv16", "g_os_is_zyx_osv16_isv16", "os_is_zyx_osv64_isv16", "g_os_is_yx_osv16_isv4"),
        )
    },
}


@pytest.fixture(scope="module")
def header():
    plugin = next(Path(PACKAGE.origin).parent.glob("libs/*intel_gpu_plugin*")).read_bytes()
    inside = plugin.index(b"inline uint get_giy_xs_os_xsv2_osv_index(")
    text = plugin[plugin.rindex(b"\0", 0, inside) + 1 : plugin.index(b"\0", inside)].decode()
    prelude = "#include <stdbool.h>\n#include <stddef.h>\n#define CAT(a, b) a##b\ntypedef unsigned uint;\n"
    return prelude + re.sub(r"(?m)^#\s*include.*", "", text).replace("inline ", "static ")


@pytest.mark.parametrize("name", MACROS)
def test_every_element_lies_where_openvino_puts_it(name, header, tmp_path):
    # Upstream's function for gs_oi_yxs multiplies o by i, so it serves depthwise weights alone.
    features = {"o": 1, "i": 1, "g": 35} if name.startswith("gs_") else {"o": 67, "i": 34, "g": 2}
    sizes = features | {"z": 2, "y": 3, "x": 3}
    tensor = Tensor(name, {axis: sizes[axis] for axis in Tensor(name, {}).axes})
    constants = tensor_macros.tensor_constants("W", tensor_macros.View(tensor))
    macro, more = MACROS[name]
    source = [
        *(f"#define {key} {value}" for key, value in ({"W_GROUPS_PITCH": 0} | constants).items()),
        header,
        f"uint at({', '.join(f'uint {axis}' for axis in tensor.axes)})",
        f"{{ return GET_FILTER_{macro}_INDEX(W, {', '.join(tensor.axes)}{more}); }}",
    ]
    command = ["cc", "-w", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "index.so"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)
    theirs = itertools.starmap(ctypes.CDLL(tmp_path / "index.so").at, np.ndindex(tensor.shape))
    assert tensor.offsets().ravel().tolist() == list(theirs)
