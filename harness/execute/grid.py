"""The rules of a launch's grid, and the local sizes that a runtime may choose."""

from pitchspec.device.emulate.emulation import uses_sub_groups
from pitchspec.device.emulate.groups import is_uniform
from pitchspec.device.layer.stand_in import StandIn
from pitchspec.device.source.code import Code
from pitchspec.device.source.options import parse_options
from pitchspec.harness.model.host import BadLaunch, KernelLaunch
from pitchspec.reference.selection.grids import default_local_size


def usual_local_size(launch: KernelLaunch, gpu: StandIn | None) -> tuple[int, ...] | None:
    """Gives the host's local size, or else the one that its GPU would choose. None leaves it to the runtime."""
    if launch.local_size or not gpu or min(launch.global_size) < 1:
        return launch.local_size
    return default_local_size(launch.global_size, gpu.max_group)


def other_local_size(launch: KernelLaunch, gpu: StandIn | None, code: Code, seed: int) -> tuple[int, ...] | None:
    """Gives another local size than the usual one, if the runtime may choose: by the seed, a large one or the least."""
    size, usual = launch.global_size, usual_local_size(launch, gpu)
    if launch.local_size or min(size) < 1 or code.attribute("reqd_work_group_size") or uses_sub_groups(code):
        return None
    other = (usual or default_local_size(size)) if seed % 2 else (1,) * len(size)
    return None if other == usual else other


def is_non_uniform(launch: KernelLaunch) -> bool:
    return not is_uniform(launch.global_size, launch.local_size) and parse_options(launch.options).non_uniform


def check_grid(launch: KernelLaunch) -> None:
    """Raises `BadLaunch` for a grid that OpenCL would refuse."""
    size, local = launch.global_size, launch.local_size
    if min(size) < 0 or min(local or [1]) < 1 or not (is_uniform(size, local) or is_non_uniform(launch)):
        raise BadLaunch("bad_grid", f"the global size is {size}, which the local size {local} does not divide")
