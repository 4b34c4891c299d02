"""Kernels: what a host can ask about them, and their arguments."""

import math

from pitchspec.device.launch import Local
from pitchspec.device.sanitizer.signatures import LOCAL, Declared, Signature

from ..driver import Driver
from ..mistakes import Mistake, Refused, Status, require
from ..objects import Device, Kernel, Memory, Program, SamplerObject
from .buffers import READ_ONLY, WRITE_ONLY
from .calls import Answers, Uint, entry, reply, u32, u64
from .contexts import references

_SPACES = (0x119E, 0x119B, 0x119D, 0x119C)
_ACCESSES = dict(zip(("read_only", "write_only", "read_write", "none"), range(0x11A0, 0x11A4), strict=True))
_QUALIFIERS = {"const": 1, "restrict": 2, "volatile": 4}
_UNKNOWN = Signature([], 0, 0, (), "", None, False, False)


def _built(program: Program) -> None:
    require(program.executable, Status.INVALID_PROGRAM_EXECUTABLE, "its program has not been built")


def _kernel(cl: Driver, program: Program, name: str) -> Kernel:
    cl.executor.created(name)
    return cl.added(Kernel(program.context, program, name, (program.signatures or {}).get(name)), program)


@entry(creates=True)
def create_kernel(cl: Driver, program: Program, address: int) -> Kernel:
    _built(program)
    require(address, Status.INVALID_VALUE, "it is given no name")
    name = cl.client.string(address)
    require(program.signatures is None or name in program.signatures, Status.INVALID_KERNEL_NAME)
    return _kernel(cl, program, name)


@entry()
def create_kernels_in_program(cl: Driver, program: Program, room: Uint, out: int, count_out: int) -> None:
    _built(program)
    names = [*(program.signatures or ())]
    require(not out or room >= len(names), Status.INVALID_VALUE, f"it has {len(names)} kernels, and room for {room}")
    if out:
        cl.client.write(out, u64(*(_kernel(cl, program, name).handle for name in names)))
    cl.client.store(count_out, "I", len(names))


@entry(creates=True)
def clone_kernel(cl: Driver, kernel: Kernel) -> Kernel:
    copy = _kernel(cl, kernel.program, kernel.name)
    copy.arguments = {**kernel.arguments}
    return copy


def _parameter(kernel: Kernel, index: int) -> Declared:
    parameters = (kernel.signature or _UNKNOWN).parameters
    if index >= len(parameters):
        words = f"it is given argument {index}, counting from 0, but has {len(parameters)} parameters"
        raise Refused(Status.INVALID_ARG_INDEX, words, "bad_argument")
    return parameters[index]


@entry()
def set_kernel_arg(cl: Driver, kernel: Kernel, index: Uint, size: int, address: int) -> None:
    try:
        if kernel.signature:
            kernel.arguments[index] = _argument(cl, kernel, _parameter(kernel, index), size, address)
    except Refused as refusal:
        kernel.arguments.pop(index, None)
        kernel.refused.add(index)
        named = "".join(f"`{each.name}`: " for each in (kernel.signature or _UNKNOWN).parameters[index : index + 1])
        text = f"clSetKernelArg fails with CL_{refusal.status.name}: {named}{refusal.text}"
        cl.executor.found(Mistake(refusal.kind or "bad_argument", text, kernel.name))
        raise Refused(refusal.status) from None


def _argument(
    cl: Driver, kernel: Kernel, parameter: Declared, size: int, address: int
) -> bytes | Local | Memory | SamplerObject | None:
    if parameter.space == LOCAL:
        require(not address, Status.INVALID_ARG_VALUE, "local memory takes a size, and no value")
        require(size, Status.INVALID_ARG_SIZE, "it is given 0 bytes of local memory")
        return Local(size)
    if size != parameter.size:
        raise Refused(
            Status.INVALID_ARG_SIZE, f"it is given {size} bytes, but its type, {parameter.type}, has {parameter.size}"
        )
    is_pointer, is_sampler = parameter.base_type.endswith("*"), parameter.base_type == "sampler_t"
    require(address or is_pointer or parameter.space or is_sampler, Status.INVALID_ARG_VALUE, "it is given no value")
    value = cl.client.read(address, size) if address else bytes(8)
    if not (parameter.space or is_sampler):
        return value
    if not (handle := int.from_bytes(value, "little")) and is_pointer:
        return None
    given = cl.find(handle, Memory) if parameter.space else cl.find(handle, SamplerObject)
    require(given.context is kernel.context, Status.INVALID_CONTEXT, "it is given an object of another context")
    if isinstance(given, Memory):
        _check_memory(parameter, given)
    return given


def _check_memory(parameter: Declared, given: Memory) -> None:
    kind = given.image.type.name if given.image else "buffer"
    if kind != ("buffer" if parameter.base_type.endswith("*") else parameter.base_type):
        raise Refused(
            Status.INVALID_MEM_OBJECT, f"its type is {parameter.type}, but it is given a memory object of type {kind}"
        )
    barred = {"read_only": WRITE_ONLY, "write_only": READ_ONLY}.get(parameter.access, 0)
    require(
        not given.flags & barred, Status.INVALID_ARG_VALUE, f"it is {parameter.access}, which its image's flags forbid"
    )


def local_bytes(kernel: Kernel) -> int:
    given = sum(each.size for each in kernel.arguments.values() if isinstance(each, Local))
    return given + (kernel.signature or _UNKNOWN).local_bytes


@entry(answers=True)
def get_kernel_info(cl: Driver, kernel: Kernel) -> Answers:
    signature = kernel.signature or _UNKNOWN
    answers = kernel.name, u32(len(signature.parameters)), references(kernel), kernel.context, kernel.program
    return dict(enumerate((*answers, signature.attributes), 0x1190))


@entry(answers=True)
def get_kernel_arg_info(cl: Driver, kernel: Kernel, index: Uint) -> Answers:
    require(index < len((kernel.signature or _UNKNOWN).parameters), Status.INVALID_ARG_INDEX)
    parameter = _parameter(kernel, index)
    qualifiers = sum(_QUALIFIERS.get(word, 0) for word in parameter.qualifiers.split())
    answers = (
        u32(_SPACES[parameter.space]),
        u32(_ACCESSES[parameter.access]),
        parameter.type,
        qualifiers,
        parameter.name,
    )
    return dict(enumerate(answers, 0x1196))


def _lanes(cl: Driver, kernel: Kernel) -> int:
    return (kernel.signature or _UNKNOWN).required_lanes or cl.gpu.lanes


@entry(answers=True)
def get_kernel_work_group_info(cl: Driver, kernel: Kernel, _: Device | None) -> Answers:
    signature = kernel.signature or _UNKNOWN
    required = u64(*(signature.required_size or (0, 0, 0)))
    answers = cl.gpu.max_group, required, local_bytes(kernel), _lanes(cl, kernel), signature.private_bytes
    spilt = {0x4109: 0} if "cl_intel_required_subgroup_size" in cl.gpu.extensions else {}
    return {**dict(enumerate(answers, 0x11B0)), **spilt}


@entry("GetKernelSubGroupInfo", "GetKernelSubGroupInfoKHR")
def get_kernel_sub_group_info(
    cl: Driver,
    kernel: Kernel,
    _: Device | None,
    query: Uint,
    size: int,
    address: int,
    room: int,
    out: int,
    size_out: int,
) -> None:
    require("cl_khr_subgroups" in cl.gpu.extensions, Status.INVALID_OPERATION)
    lanes = _lanes(cl, kernel)

    def items() -> int:
        require(address and size in (8, 16, 24), Status.INVALID_VALUE, "it is given no size")
        return math.prod(cl.client.words(address, size // 8))

    def local_size() -> bytes:
        count = items() * lanes
        return u64(*((count, 1, 1) if count <= cl.gpu.max_group else (0, 0, 0))[: room // 8 if out else 3])

    answers: Answers = {
        0x2033: lambda: items() and lanes,
        0x2034: lambda: -(-items() // lanes),
        **{0x11B8: local_size, 0x11B9: -(-cl.gpu.max_group // lanes), 0x11BA: 0},
        0x410A: (kernel.signature or _UNKNOWN).required_lanes or 0,
    }
    reply(cl, answers, query, room, out, size_out)
