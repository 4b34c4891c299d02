"""Programs: their sources and binaries, and how they are compiled and linked."""

from collections.abc import Mapping, Sequence

from pitchspec.device.errors import BadOption, BuildError, Unsupported
from pitchspec.device.sanitizer.front_end import translated

from ..driver import Driver
from ..executable import Executable, Unit, binary_of, read_binary, unit_of, words_of
from ..mistakes import Refused, Status, require
from ..objects import Context, Device, Program
from .calls import Answers, Uint, entry, reply, u32
from .contexts import references, require_callback, require_devices

_OBJECT, _LIBRARY, _EXECUTABLE = 1, 2, 4
_SUCCESS, _ERROR = 0, -2
_BINARIES = 0x1166


@entry(creates=True)
def create_program_with_source(cl: Driver, context: Context, count: Uint, strings: int, lengths: int) -> Program:
    pointers = cl.client.words(strings, count) if strings else ()
    require(pointers and all(pointers), Status.INVALID_VALUE, "it is given no source")
    parts = [
        cl.client.read(pointer, size).partition(b"\0")[0].decode(errors="surrogateescape")
        if size
        else cl.client.string(pointer)
        for pointer, size in zip(pointers, cl.client.words(lengths, count) if lengths else [0] * count, strict=True)
    ]
    return cl.added(Program(context, "".join(parts)))


@entry(creates=True)
def create_program_with_binary(
    cl: Driver, context: Context, count: Uint, devices: int, lengths: int, binaries: int, statuses: int
) -> Program:
    require(count and lengths and binaries, Status.INVALID_VALUE, "it is given no binary")
    require_devices(cl, count, devices)
    (size,), (pointer,) = cl.client.words(lengths, 1), cl.client.words(binaries, 1)
    found = read_binary(cl.client.read(pointer, size)) if size and pointer else None
    status = Status.INVALID_BINARY if size and pointer else Status.INVALID_VALUE
    cl.client.store(statuses, f"{count}i", *[0 if found else status] * count)
    if not found:
        raise Refused(status)
    return cl.added(Program(context, None, units=found[1], binary_type=found[0]))


def _begin(cl: Driver, program: Program, count: int, devices: int, options: int, function: int, data: int) -> None:
    require_devices(cl, count, devices)
    require_callback(function, data)
    require(not program.holds, Status.INVALID_OPERATION, "kernels of its program are still in use")
    if program.executable:
        cl.executor.dropped(program.executable)
    program.options, program.executable, program.status, program.log = cl.client.string(options), None, _SUCCESS, ""
    if function:
        cl.due.append((function, program.handle, data))


class _Probe(BuildError):
    """The host only asks whether the GPU has something, so this is no mistake."""


def _failed(program: Program, error: Exception, status: Status, bad_option: Status) -> Refused:
    program.status, program.log = _ERROR, f"{error}\n"
    first = next((line for line in str(error).splitlines() if "error" in line), str(error))
    first = "" if isinstance(error, _Probe) else first
    return Refused(bad_option if isinstance(error, BadOption) else status, first, result=program.handle)


def _own_unit(cl: Driver, program: Program, headers: Mapping[str, str]) -> Unit:
    assert program.source is not None
    program.binary_type, program.units = 0, []
    if not set(cl.gpu.refused).isdisjoint(words_of(program.options)):
        raise _Probe("error: the GPU lacks what an option asks for")
    beside = cl.executor.include_folders(program.source)
    return unit_of(program.source, program.options, headers, cl.folder, beside, cl.gpu)


def _link(cl: Driver, program: Program, units: Sequence[Unit]) -> None:
    program.signatures = cl.executor.signatures(executable := Executable(units, cl.gpu))
    if not set(cl.gpu.refused).isdisjoint(program.signatures or ()):
        raise _Probe("error: the GPU lacks what a kernel asks for")
    program.units, program.binary_type, program.executable = [*units], _EXECUTABLE, executable


@entry()
def build_program(
    cl: Driver, program: Program, count: Uint, devices: int, options: int, function: int, data: int
) -> None:
    _begin(cl, program, count, devices, options, function, data)
    try:
        _link(cl, program, program.units if program.source is None else [_own_unit(cl, program, {})])
    except (BuildError, Unsupported) as error:
        raise _failed(program, error, Status.BUILD_PROGRAM_FAILURE, Status.INVALID_BUILD_OPTIONS) from None


@entry()
def compile_program(
    cl: Driver,
    program: Program,
    count: Uint,
    devices: int,
    options: int,
    header_count: Uint,
    headers: int,
    names: int,
    function: int,
    data: int,
) -> None:
    require(bool(header_count) == bool(headers) == bool(names), Status.INVALID_VALUE, "its lists of headers disagree")
    require(program.source is not None, Status.INVALID_OPERATION, "its program has no source")
    pairs = zip(cl.client.words(names, header_count), cl.client.words(headers, header_count), strict=True)
    texts = {cl.client.string(name): cl.find(each, Program).source or "" for name, each in [*pairs][::-1]}
    _begin(cl, program, count, devices, options, function, data)
    try:
        translated((unit := _own_unit(cl, program, texts)).program(cl.gpu))
    except BuildError as error:
        raise _failed(program, error, Status.COMPILE_PROGRAM_FAILURE, Status.INVALID_COMPILER_OPTIONS) from None
    program.units, program.binary_type = [unit], _OBJECT


@entry(creates=True)
def link_program(
    cl: Driver,
    context: Context,
    count: Uint,
    devices: int,
    options: int,
    part_count: Uint,
    parts: int,
    function: int,
    data: int,
) -> Program:
    require(part_count and parts, Status.INVALID_VALUE, "it is given no program")
    inputs = [cl.find(handle, Program) for handle in cl.client.words(parts, part_count)]
    is_compiled = all(each.binary_type in (_OBJECT, _LIBRARY) for each in inputs)
    require(is_compiled, Status.INVALID_OPERATION, "one of its programs is neither compiled nor a library")
    program, units = cl.added(Program(context, None)), [unit for each in inputs for unit in each.units]
    _begin(cl, program, count, devices, options, function, data)
    try:
        if "-create-library" in words_of(program.options):
            program.units, program.binary_type = units, _LIBRARY
        else:
            _link(cl, program, units)
    except (BuildError, Unsupported) as error:
        raise _failed(program, error, Status.LINK_PROGRAM_FAILURE, Status.LINK_PROGRAM_FAILURE) from None
    return program


def _binary(program: Program) -> bytes:
    return binary_of(program.binary_type, program.units) if program.binary_type else b""


@entry()
def get_program_info(cl: Driver, program: Program, query: Uint, room: int, out: int, size_out: int) -> None:
    if query == _BINARIES:  # Its answer goes to where the host's own list points.
        require(not out or room >= 8, Status.INVALID_VALUE, "it is given no room for a pointer")
        if out and (place := cl.client.words(out, 1)[0]):
            cl.client.write(place, _binary(program))
        return cl.client.store(size_out, "Q", 8)
    names = [*(program.signatures or ())]
    built = (len(names), ";".join(names), b"", u32(False), u32(False))
    answers: Answers = {
        **dict(enumerate((references(program), program.context, u32(1), cl.device, program.source or ""), 0x1160)),
        0x1165: lambda: len(_binary(program)),
        **dict(enumerate(built if program.executable else [Refused(Status.INVALID_PROGRAM_EXECUTABLE)] * 5, 0x1167)),
        0x1169: b"",
    }
    return reply(cl, answers, query, room, out, size_out)


@entry(answers=True)
def get_program_build_info(cl: Driver, program: Program, _: Device) -> Answers:
    has_variables = any(each and each.has_variables for each in (program.signatures or {}).values())
    size = program.executable.variable_bytes if program.executable and has_variables else 0
    return dict(enumerate((u32(program.status), program.options, program.log, u32(program.binary_type), size), 0x1181))
