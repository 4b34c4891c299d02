"""Everything that calls OpenCL. It runs in the worker process only."""

import json
import math
import re
import time
import warnings
from typing import Any

import pyopencl as cl

from pitchspec.device.backend import Device
from pitchspec.device.errors import BadArgument, BuildError, CannotCheck, Crash, Unfit
from pitchspec.device.launch import Call, Launch, Local, Outcome, Parameter, Program, Sampler, Signatures
from pitchspec.device.runtimes import quirks
from pitchspec.device.runtimes.mirror import Mirror, can_mirror
from pitchspec.device.system import cache
from pitchspec.device.system.serving import private_folder, take_log

from .discovery import handle_of
from .memory import Allocation, Memory

_MAX_TIMING_SECONDS = 0.5

_ALLOCATION_FAILURES = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)
_ARGUMENT_FAILURES = (cl.status_code.INVALID_ARG_SIZE, cl.status_code.INVALID_ARG_VALUE)


class Runtime:
    """A context on one device, with the programs built in it."""

    def __init__(self, device: Device, only_compiles: bool) -> None:
        is_mirrored = only_compiles and device.origin == "setup" and can_mirror()
        self._mirror = Mirror(private_folder() / "runtime") if is_mirrored else None
        self._device, self._handle = device, handle_of(device, self._mirror.icd_file if self._mirror else None)
        if device.origin == "wheel":
            quirks.prepare_wheel(self._handle.int_ptr)
        self._context = cl.Context([self._handle])
        self._queue = cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        is_cpu, alignment = device.kind == "cpu", self._handle.mem_base_addr_align // 8
        self._memory = Memory(self._context, self._queue, alignment, is_cpu, quirks.shares_memory(device))
        self._programs: dict[str, Any] = {}
        self._kernels: dict[tuple[str, str], Any] = {}

    def binary(self, program: Program) -> bytes:
        """Compiles a program for `build` in another process, and keeps nothing in this one."""
        return self._recalled(program) or self._built(program)[2]

    def build(self, program: Program, stored: bytes | None = None) -> Signatures:
        """Loading a binary takes 3 ms, where PoCL's first build in a process takes a second or two."""
        described, _, binary = (stored or self._recalled(program) or b"").partition(b"\n")
        if binary:
            try:
                self._programs[program.key] = cl.Program(self._context, [self._handle], [binary]).build()
            except cl.Error:
                pass  # The driver has changed under the same name; build afresh.
            else:
                return {name: [Parameter(*p) for p in found] for name, found in json.loads(described).items()}
        self._programs[program.key], signatures, _ = self._built(program)
        return signatures

    def _recalled(self, program: Program) -> bytes | None:
        return cache.recall("binaries", f"{self._device.fingerprint} {program.key}") if program.cached else None

    def _built(self, program: Program) -> tuple[Any, Signatures, bytes]:
        with quirks.barriers_as_asked(program.options):
            built = self._compile_in_mirror(program, self._mirror) if self._mirror else self._compile(program)
            signatures = {kernel.function_name: _parameters(kernel) for kernel in built.all_kernels()}
            if not signatures:
                return built, signatures, b""
            binary = built.binaries[0]  # PoCL generates code only now, which must count as part of the build.
        quirks.check_binary(self._device, binary)
        stored = json.dumps(signatures).encode() + b"\n" + binary
        if program.cached:
            cache.keep("binaries", f"{self._device.fingerprint} {program.key}", stored)
        return built, signatures, stored

    def _compile(self, program: Program) -> Any:
        options = [option for option in program.options if option != quirks.OTHER_BARRIERS]
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                return cl.Program(self._context, program.text).build([*options, "-cl-kernel-arg-info"])
        except cl.Error as error:
            # pyopencl wraps the log in a heading and the options, and PoCL adds the path of a temporary file.
            log = re.sub(r"(?s)\A.*?Build on <.*?>:\s*|\s*\(options: .*| <Spelling=.*?:\d+:\d+>", "", str(error))
            raise BuildError(log or str(error).partition("\n")[0]) from None

    def _compile_in_mirror(self, program: Program, mirror: Mirror) -> Any:
        for source in (program.text, None):
            try:
                mirror.declare(source)
                return self._compile(program)
            except BuildError as error:
                if "error:" not in str(error) and not mirror.has_whole_library:  # It got as far as the linker.
                    mirror.use_whole_library()
                    self._context = cl.Context([self._handle])
                    return self._compile_in_mirror(program, mirror)
                if source is None:
                    raise

    def _kernel(self, key: str, entry: str) -> Any:
        if (key, entry) not in self._kernels:
            self._kernels[key, entry] = cl.Kernel(self._programs[key], entry)
        return self._kernels[key, entry]

    def launch(self, keys: list[str], launch: Launch) -> Outcome:
        """`keys` are those of each call's program."""
        calls = [(self._kernel(key, call.entry), call) for key, call in zip(keys, launch.calls, strict=True)]
        take_log()
        try:
            allocations = [Allocation(self._memory, *each, launch.placement) for each in enumerate(launch.buffers)]
            events = [self._enqueue(kernel, call, allocations) for kernel, call in calls]
        except (cl.Error, MemoryError, OSError) as error:
            self._queue.finish()
            is_argument = isinstance(error, cl.Error) and error.code in _ARGUMENT_FAILURES
            raise (BadArgument if is_argument else Unfit)(str(error) or "out of memory") from None
        try:
            for allocation in allocations:
                allocation.start_reading()
            self._queue.finish()
            _wait_for(events)
            outcome = Outcome([allocation.read() for allocation in allocations])
            outcome.strays = {n: found.stray for n, found in enumerate(allocations) if found.stray is not None}
            outcome.log = take_log()
            deadline = time.monotonic() + _MAX_TIMING_SECONDS
            while len(outcome.seconds) < launch.timed_runs and (
                len(outcome.seconds) < 3 or time.monotonic() < deadline
            ):
                events = [self._enqueue(kernel, call, allocations) for kernel, call in calls]
                _wait_for(events)
                outcome.seconds.append(sum(event.profile.end - event.profile.start for event in events) * 1e-9)
        except MemoryError:
            raise Unfit("out of memory") from None
        except cl.Error as error:
            if error.code in _ALLOCATION_FAILURES:  # Drivers allocate as late as they can.
                raise Unfit(str(error)) from None
            raise Crash(f"the device reported {error}") from None
        return outcome

    def _enqueue(self, kernel: Any, call: Call, allocations: list[Allocation]) -> Any:
        samplers: dict[int, Any] = {}  # A kernel does not keep them alive.
        for index, argument in enumerate(call.arguments):
            if isinstance(argument, Local):
                kernel.set_arg(index, cl.LocalMemory(argument.size))
            elif isinstance(argument, Sampler):
                kernel.set_arg(index, samplers.setdefault(index, cl.Sampler(self._context, *argument.settings)))
            else:
                kernel.set_arg(index, allocations[argument].argument if isinstance(argument, int) else argument)
        # PoCL aborts, where it should refuse, when local memory runs out.
        needed = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._handle)
        if needed > self._handle.local_mem_size:
            raise Unfit(f"{needed} bytes of local memory are more than the device has")
        required = tuple(kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, self._handle))
        if call.local_size and any(required) and (*call.local_size, 1, 1)[:3] != required:
            raise CannotCheck(
                f"the local size is {call.local_size}, but the kernel's reqd_work_group_size is {required}"
            )
        if call.local_size and math.prod(call.local_size) > self._device.max_group:
            raise Unfit(f"a local size of {call.local_size} is past the device's limit, {self._device.max_group}")
        if any(
            size > most for size, most in zip(call.local_size or (), self._handle.max_work_item_sizes, strict=False)
        ):
            raise Unfit(f"a local size of {call.local_size} is past the limit of an axis on this device")
        return cl.enqueue_nd_range_kernel(self._queue, kernel, call.global_size, call.local_size, call.offset or None)


def _wait_for(events: list[Any]) -> None:
    """A command that failed holds the cause as its status."""
    if any(event.command_execution_status in _ALLOCATION_FAILURES for event in events):
        raise MemoryError
    for event in events:
        event.wait()


def _parameters(kernel: Any) -> list[Parameter]:
    info = cl.kernel_arg_info
    return [
        Parameter(
            kernel.get_arg_info(index, info.NAME),
            kernel.get_arg_info(index, info.TYPE_NAME),
            kernel.get_arg_info(index, info.ADDRESS_QUALIFIER) == cl.kernel_arg_address_qualifier.LOCAL,
        )
        for index in range(kernel.num_args)
    ]
