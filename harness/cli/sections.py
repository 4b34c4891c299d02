"""Groups the commands and the flags of `--help` by task."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

from pitchspec.harness.model.settings import REPORTS

COMMANDS = {
    "Find faults": {"check": "checking", "sanitize": "sanitize", "audit": "checking", "run": "checking"},
    "Describe a kernel": {"init": "init", "ops": "ops", "new": "new"},
    "Work with findings and reports": {
        "export": "export",
        "merge": "reports",
        "compare": "reports",
        "mutate": "mutate",
    },
    "Set up this machine": {"setup": "setup", "devices": "devices"},
    "Explore layouts and speed": {"layout": "layout", "layouts": "layout", "explain": "explain", "bench": "bench"},
}
"""Each command is the function of its own name in the module that is given here."""

_FLAGS = {
    "Describe the kernel": "op op_parameters layouts dtypes precondition operand_shapes unconfirmed_guesses",
    "Build it": "entry defines one_defines include one_include options convention like",
    "Launch it": "arguments global_size local_size sub_group_size host_rules",
    "Describe its buffers": "tensor_views in_place image_operands scratch_buffers zeroed_buffers input_padding "
    "input_tail output_tail index_bits",
    "Describe its arithmetic": "accumulator tolerance rounding float_rounding nan_policy operation_order data features",
    "Choose the cases": "examples seed case large keep_going shapes_from dims problem batch",
    "Decide what passes": "strict allow require known_failures update_known_failures",
    "Share out the work": "device jobs shard time_budget rerun",
    "Report": " ".join(["verbose", *REPORTS]),
}
_SECTION_OF = {name: title for title, names in _FLAGS.items() for name in names.split()}
_FEW = 8
"""A command with no more flags than this lists them together."""


class Sectioned(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters, sections = self.get_params(ctx), defaultdict(list)
        is_header = any(each.name == "global_size" for each in parameters)
        for each in sorted(parameters, key=lambda each: [*_SECTION_OF, each.name].index(each.name)):
            title = _SECTION_OF.get(str(each.name), "Options") if parameters[_FEW:] else "Options"
            title = "Options" if each.name == "op" and not is_header else title
            if record := each.get_help_record(ctx):
                sections["Arguments" if each.param_type_name == "argument" else title].append(record)
        for title in filter(sections.__contains__, ("Arguments", "Options", *_FLAGS)):
            with formatter.section(title):
                formatter.write_dl(sections[title])


class SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])
