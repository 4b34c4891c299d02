"""The one launcher: it builds and runs on one backend whatever launches a subject's host yields."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial

from pitchspec.device.backend import Backend
from pitchspec.device.build.builder import MOST_IN_FLIGHT, Builder
from pitchspec.device.build.request import Build, Request
from pitchspec.device.coverage import Place
from pitchspec.device.emulate.emulation import DIVERGENT, emulates_half, is_divergent
from pitchspec.device.emulate.half import require_quiet_nans
from pitchspec.device.errors import BadArgument, BuildError, CannotCheck, Crash, Hang, Unfit, Unsupported
from pitchspec.device.launch import Call, Launch, Outcome
from pitchspec.harness.model.case import WIDTH
from pitchspec.harness.model.host import BadLaunch, Conversation, Host, KernelLaunch, Submission
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan

from . import grid, guards
from .execution import PLAIN, Covered, Execution, LaunchOptions, Submitted, fault_of
from .forgiven import Forgiven
from .workload import Workload

_STEPS_PER_SECOND = 5e6
"""A case gets its timeout again for this much work, which is far below what any device does."""
_MOST_BUILDERS = 32


class Launcher:
    def __init__(
        self, host: Host, backend: Backend, limitations: Limitations, options: tuple[str, ...] = (), quick: bool = False
    ) -> None:
        """`options` and `quick` apply to each build. Raises `Unsupported` if the device cannot serve the host."""
        self._options, self._quick = options, quick
        self.host, self.backend, self.device, self.limitations = host, backend, backend.device, limitations
        self.arithmetic = host.arithmetic(self.device)
        self.forgiven = Forgiven(host.gpu)
        self.any_width = False
        """Whether it has run sub-groups at a width that nobody asked for."""
        self.builds = 0
        """How many builds it has waited for."""
        self.has_run = False
        self._builders: dict[Hashable, Builder] = {}
        self._request = lru_cache(MOST_IN_FLIGHT)(self._request_of)

    @property
    def compiled(self) -> frozenset[str] | None:
        """The numbers that must be known at build time; None for all."""
        each = [builder.compiled for builder in self._builders.values()]
        return None if None in each else frozenset().union(*filter(None, each))

    @property
    def compiled_lines(self) -> set[Place]:
        return set().union(*(builder.reader.lines for builder in self._builders.values()))

    def build_key(self, plan: Plan) -> Hashable:
        """Gives a key that plans have in common only if they share their builds."""
        return tuple((each.entry, self._builder(each).key(self._for(plan, each))) for each in self.host.planned(plan))

    def prepare(self, plans: Sequence[Plan]) -> None:
        """Begin the builds of the launches that are planned."""
        requests: dict[Builder, list[Request]] = {}
        for plan in plans:
            for launch in self.host.planned(plan):
                requests.setdefault(self._builder(launch), []).append(self._for(plan, launch))
        for builder, wanted in requests.items():
            builder.prepare(wanted)

    def build(self, plan: Plan) -> list[Build]:
        """Waits for the builds of the launches that are planned."""
        return [self._build(self._builder(each), self._for(plan, each)) for each in self.host.planned(plan)]

    def execute(self, plan: Plan, timeout: float, options: LaunchOptions = PLAIN) -> Execution:
        """Lays a case out, runs it and judges it."""
        return self.start(Workload(plan, self.arithmetic, options.guarded, options.clean), options, timeout)().judged()

    def start(self, workload: Workload, options: LaunchOptions, timeout: float) -> Callable[[], Execution]:
        """Queues a case's launches if they are planned, and gives the function that finishes it, with no judging.

        `timeout` is the processor time, in seconds, after which a small case counts as hanging.
        """
        plan = workload.plan
        steps = self._steps(workload, options, timeout * (1 + (plan.work + plan.span) / _STEPS_PER_SECOND))
        early = next(steps) if self.host.planned(plan) else None
        return lambda: early or next(filter(None, steps))

    def _steps(self, workload: Workload, options: LaunchOptions, timeout: float) -> Iterator[Execution | None]:
        """Yields None whenever launches are queued, and at last the execution."""
        run, began = Execution(workload, None, None, options), time.perf_counter()
        conversation: Conversation = self.host.run(workload.plan, workload.buffers, options.guarded)
        try:
            with closing(conversation):
                submission = next(conversation)
                while True:
                    with _named(submission.launches[0][0]):
                        submitted = self.submitted(workload.plan, submission, options)
                        run = run._replace(submitted=(*run.submitted, submitted))
                        wait = self._enqueue(submitted.launch, timeout)
                        yield None
                        run, outcome = self._awaited(run, submission, wait)
                    submission = conversation.send(outcome)
        except StopIteration as end:
            self.has_run = True
            end.value.seconds = end.value.seconds or [time.perf_counter() - began]
            run = run._replace(outcome=end.value)
        except (Crash, Hang, BadLaunch) as error:
            run = run._replace(fault=fault_of(error))
        yield run

    def submitted(self, plan: Plan, submission: Submission, options: LaunchOptions) -> Submitted:
        """Builds a submission's kernels, and gives the calls that stand for its launches on this backend."""
        buffers = list(map(guards.guarded, submission.buffers) if options.guarded else submission.buffers)
        calls: list[Call] = []
        gpu, builds, others = self.host.gpu, [], []
        for launch, bind in submission.launches:
            grid.check_grid(launch)
            builder, request = self._builder(launch), self._for(plan, launch)
            builds.append(build := self._build(builder, request))
            self._note(build, options.divergent)
            if gpu and emulates_half(self.device) and "read_imageh" in build.code.built_ins:
                require_quiet_nans(buffers)
            other = grid.other_local_size(launch, gpu, build.code, plan.values["seed"])
            local = other if other and options.other_groups else grid.usual_local_size(launch, gpu)
            constants, arguments = builder.as_built(request).constants, bind(build)
            others.append(other)
            if min(launch.global_size):
                calls += build.calls(constants, buffers, arguments, launch.global_size, local, launch.offset)
        sanitizing = options.inexact_seed, options.max_work, options.tolerated, submission.traced, bool(gpu)
        whole = Launch(buffers, calls, options.placement, options.timed_runs, *sanitizing)
        has_groups = any(grid.usual_local_size(launch, gpu) for launch, _ in submission.launches)
        return Submitted(whole, builds, list(filter(None, others)), has_groups)

    def _enqueue(self, launch: Launch, timeout: float) -> Callable[[], Outcome]:
        return self.backend.enqueue(launch, timeout) if launch.calls else partial(Outcome, [None] * len(launch.buffers))

    def _awaited(
        self, run: Execution, submission: Submission, wait: Callable[[], Outcome]
    ) -> tuple[Execution, Outcome]:
        """Gives the execution so far, and the outcome of its last submission in the terms of the host."""
        *earlier, last = run.submitted
        try:
            outcome = wait()
        except BadArgument as error:
            raise BadLaunch("bad_argument", f"an argument does not fit its parameter: {error}") from None
        buffers = outcome.buffers[: len(submission.buffers)]
        for number, after in enumerate(buffers):
            if after is not None and submission.buffers[number] is not last.launch.buffers[number]:
                buffers[number] = guards.unguarded(after, partial(_name, submission, last, number))
        launch = submission.launches[0][0]
        reports = [
            each._replace(
                text=f"in {launch.name} {each.text}" if launch.name else each.text,
                source=launch.template.source.quoted(each.places),
            )
            for each in outcome.reports
        ]
        made = (
            pair
            for pair in zip((each for each, _ in submission.launches), last.builds, strict=True)
            if min(pair[0].global_size)
        )
        # Where a host writes a source for each shape, no two cases have their lines in common.
        counted = [] if self.host.compiles_sizes else outcome.coverage
        run = run._replace(
            covered=(*run.covered, *(Covered(*pair, each) for pair, each in zip(made, counted, strict=False))),
            submitted=(*earlier, last._replace(outcome=outcome)),
            divergent=run.divergent or is_divergent(outcome.divergence, (build.code for build in last.builds)),
            forgiven=run.forgiven | self.forgiven.causes_in(reports),
        )
        return run, replace(outcome, buffers=buffers, reports=self.forgiven.others(reports, launch.name))

    def _builder(self, launch: KernelLaunch) -> Builder:
        if (key := (launch.template, launch.options + self._options, launch.entry)) not in self._builders:
            if len(self._builders) == _MOST_BUILDERS:  # A host may write a new source for each shape.
                del self._builders[next(iter(self._builders))]
            self._builders[key] = Builder(self.backend, *key, self._quick)
        return self._builders[key]

    def _for(self, plan: Plan, launch: KernelLaunch) -> Request:
        # Constants change what an optimiser makes of the code, and the sanitizer checks it before any has.
        compile_all = (plan.values["build"] == "constants" and not self.device.sanitizer) or plan.span >= 2**31
        return self._request(launch, compile_all, self.host.gpu.lanes if self.host.gpu else plan.values[WIDTH])

    def _request_of(self, launch: KernelLaunch, compile_all: bool, lanes: int) -> Request:
        local, non_uniform = grid.usual_local_size(launch, self.host.gpu), grid.is_non_uniform(launch)
        return Request(launch.macros, local, compile_all, non_uniform, launch.alternatives, lanes)

    def _build(self, builder: Builder, request: Request) -> Build:
        before = len(builder)
        try:
            return builder.get(request)
        except BuildError as error:
            raise type(error)(f"it does not build on {self.device.label}:\n{error}") from None
        except Unsupported as error:  # The backend keeps its own, which must not get the kernel's name again.
            raise Unsupported(*error.args) from None
        finally:
            self.builds += len(builder) - before

    def _note(self, build: Build, divergent: bool) -> None:
        is_free = build.any_width and not self.host.gpu
        self.any_width |= is_free
        if build.emulation.exchanges:
            if divergent:
                raise Unsupported(DIVERGENT)
            width = "the width that each case names" if is_free else f"a width of {build.lanes}"
            reason = f"on {self.device.runtime} sub-groups are emulated, at {width}"
            self.limitations.add(LimitationKind.emulated_sub_groups, reason)


@contextmanager
def _named(launch: KernelLaunch) -> Iterator[None]:
    """Puts the kernel's name, if it has one, before whatever goes wrong."""
    try:
        yield
    except (BadLaunch, CannotCheck, Crash, Hang, Unfit) as error:
        error.args = (f"in {launch.name}, {error}",) if launch.name else error.args
        raise


def _name(submission: Submission, submitted: Submitted, buffer: int) -> str:
    """Names a buffer by the parameters that are given it."""
    pairs = (
        pair
        for (_, bind), build in zip(submission.launches, submitted.builds, strict=True)
        for pair in zip(bind(build), build.parameters, strict=True)
    )
    return " or ".join(f"`{parameter.name}`" for given, parameter in pairs if type(given) is int and given == buffer)
