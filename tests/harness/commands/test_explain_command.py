"""`pitchspec explain`, against upstream's recorded answers."""

import re

import pytest
from typer.testing import CliRunner

from pitchspec.device.errors import CannotCheck
from pitchspec.harness.cli.commands import app
from pitchspec.reference import SpecError
from support import vectors


def explain(*arguments):
    """For each problem, the text under each heading."""
    result = CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    sections = []
    for text in result.output.split("\n\n"):
        sections.append({})
        for line in re.sub(r"\n +", " ", text).splitlines():
            heading, rest = re.split(r"  +", line, maxsplit=1)
            sections[-1][heading] = f"{sections[-1].get(heading, '')} {rest}".strip()
    return sections


def macros(*texts):
    pairs = (word.partition("=") for text in texts for word in text.split())
    return {name: int(value) if value else "" for name, _, value in pairs}


def grid(case):
    return f"global {tuple(case['gws'])}, local {tuple(case['lws'])}"


def per_axis(**pairs):
    return "".join(f"{key}{axis}{n}" for key, pair in pairs.items() for axis, n in zip("hw", pair, strict=True))


def test_the_1x1_kernel_gets_upstreams_block_and_grid():
    cases = [case for case in vectors("kernels/cldnn_1x1_dispatch") if case.get("valid")][::8]
    assert cases
    for case in cases:
        sizes = per_axis(i=(case["out_y"], case["out_x"]), k=(1, 1))
        text = f"mb{case['batch']}ic{case['ifm']}oc{case['ofm']}{sizes}"
        (told,) = explain(text, "--compute-units", case["compute_units"])
        assert told["chosen"] == "convolution_gpu_bfyx_1x1_opt (rank 1)"
        assert list(macros(told["block"]).values()) == case["block"]
        assert (told["grid"], told["weights layout"]) == (grid(case), case["weights_layout"])


@pytest.mark.rule("choice.constants")
def test_a_convolutions_constants_are_upstreams():
    """A descriptor can state neither a crop, a split nor a buffer's padding, and here always has a bias."""
    cases = [c for c in vectors("kernels/cldnn_conv_jit") if c["split"] == 1 and max(c["input_offset"]) <= 0]
    assert len(cases) > 10
    for case in cases:
        source, output = case["input"], case["output"]
        text = f"g{case['groups']}mb{source['shape'][0]}ic{source['shape'][1]}oc{output['shape'][1]}" + per_axis(
            i=source["shape"][2:],
            o=output["shape"][2:],
            k=case["weights_shape"][2:],
            s=case["stride"],
            d=[step - 1 for step in case["dilation"]],
            p=[-offset for offset in case["input_offset"]],
        )
        (told,) = explain(text, "--layout", source["layout"], "--type", source["dtype"], "--tensors")
        assert (told["chosen"].split()[0], told["grid"]) == (case["kernel"], grid(case))
        unpadded = [prefix for prefix, t in (("INPUT0", source), ("OUTPUT", output)) if "pad_lower" not in t]
        found = macros(*(told[heading] for heading in ("constants", "FILTER", "BIAS", *unpadded)))
        unstated = ["BIAS_TERM"] * (case["bias"] == "none") + ["INPUT0_OFFSET_WITH_PADDING"] * ("pad_lower" in source)
        compared = (set(found) & set(case["defines"])) - set(unstated)
        assert len(compared) > 20
        assert {name: found[name] for name in compared} == {name: case["defines"][name] for name in compared}


def test_index_select_gets_upstreams_grid_and_constants():
    cases = [case for case in vectors("kernels/cldnn_index_select_dispatch") if case["supports"] and "gws" in case][::4]
    assert cases
    for case in cases:
        source, axes = case["input"], ",".join(case["axes"])
        shape = "x".join(map(str, source["shape"]))
        text = f"reverse:{shape}:{axes}" if case["reverse"] else f"gather:{shape}:{axes}={case['index_count']}"
        (told,) = explain(text, "--layout", source["layout"], "--type", source["dtype"], "--upstream")
        assert told["grid"] == grid(case)
        assert macros(told["constants"]) == {name: v for name, v in case["defines"].items() if name != "UNIT_TYPE"}


@pytest.mark.parametrize(
    ("arguments", "heading", "text"),
    [
        ("ic64ih14oc64kh1 --no-sub-groups", "not chosen", "1x1_opt: it needs sub-groups"),
        ("ic64ih14oc64kh3ph1", "not chosen", "1x1_opt: the filter is 3×3"),
        ("ic64ih14oc64kh1", "not chosen", "bfyx_ref: it could run"),
        ("ic64ih14oc64kh1 --layout nchw", "chosen", "1x1_opt"),
        ("ic3ih7oc64kh1", "errata", "K1"),
        ("ic8ih7oc8kh1 --layout yxfb --type i8", "chosen", "no clDNN kernel"),
        ("ic8ih7oc8kh1 --layout yxfb --type i8", "not chosen", "yxfb_ref: it does not declare type i8"),
        ("g16ic16ih5oc16kh3", "launches", "1, as the groups are merged"),
        ("g16ic16ih5oc16kh3", "constants", "DEPTHWISE_SEPARABLE_OPT=1"),
        ("g8ic16ih5oc16kh3", "launches", "8"),
        ("ic16ih9oc24kh3", "SSE4.2", "accepts: nChw8c * OIhw8i8o -> nChw8c"),
        ("ic16ih9oc24kh3", "blocking", "ur_w=3 ur_w_tail=1 nb_oc_blocking=4 ic_block=8 nb_ic=2 nb_oc=3 b_pad=0"),
        ("ic16ih9oc20kh3", "SSE4.2", "refuses: a group has 20 output channels"),
        ("ic16ih9oc24kh3 --type f16", "SSE4.2", "refuses"),
        ("g2ic6iw5oc16kw1", "SSE4.2", "source format named"),
        ("g2ic6iw5oc16kw1 --layout nhwc", "SSE4.2", "accepts: nwc * gOwi8o -> nCw8c"),
        ("g2ic6iw5oc16kw1 --layout nhwc", "errata", "K12"),
        ("ic3ih5oc8kh3ph1", "output", "y=5 x=5"),
        ("ic3ih5oc8kh3ph1 --upstream", "output", "y=3 x=3"),
        ("Reverse:1,1,2,3:XX", "chosen", "no clDNN kernel"),
        ("reverse:1,1,2,3:x,x --upstream", "chosen", "index_select_gpu_ref"),
        ("gather:x=4:x=4 --type u8", "errata", "K5"),
        ("mb1000ic1000ih1000oc1000kh1", "grid", "global (1000, 1000, 1000000)"),
    ],
)
def test_the_answer_follows_the_options(arguments, heading, text):
    assert text in explain(*arguments.split())[0][heading]


def test_problems_come_from_arguments_options_and_batch_files(tmp_path):
    batch = tmp_path / "net.batch"
    batch.write_text('--mb=4 ic8ih5oc8kh3n"[bold]first*3"\n--dir=BWD_D ic8ih5oc8kh1\n')
    told = explain("ic3ih5oc8kh3", "--problem", "ic4ih5oc8kh3", "--batch", batch)
    titles = ["ic3ih5oc8kh3", "ic4ih5oc8kh3", f"[bold]first ({batch}:1), 3 times", f"ic8ih5oc8kh1 ({batch}:2)"]
    assert [section["problem"] for section in told] == titles
    assert "b=4" in told[2]["input"] and "backward" in told[3]["skipped"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a problem"),
        ("ic3ih2oc8kh5", "benchdnn.descriptor"),
        ("ic3ih2oc8kh5 --upstream", "onednn.problem"),
        ("convolve", "expected a key"),
        ("gather:1x2x3x4", "gather:SHAPE:AXIS=COUNT"),
        ("gather:1x2x3x4:7", "gather:SHAPE:AXIS=COUNT"),
        ("gather:1x2x3x4:f=0", "size of f"),
        ("reverse:1x2x3x4:q", "select.axes"),
        ("ic3ih5oc8kh3 --layout oiyx", "axes b f y x"),
        ("ic3ih5oc8kh3 --type f80", "unknown element type"),
        ("ic3ih5oc8kh3 --compute-units 0", "at least 1"),
        ("--batch missing.batch", "cannot read"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises((CannotCheck, SpecError), match=message):
        explain(*arguments.split())
