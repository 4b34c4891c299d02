"""Learns which views an op does not take, where the library's CPU backend says what a valid call is."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from pitchspec.harness.model.case import Value
from pitchspec.harness.model.limitations import LimitationKind, Limitations
from pitchspec.harness.model.plan import Plan
from pitchspec.harness.model.storage import storage_settings
from pitchspec.harness.model.subject import Subject

_View = tuple[str, str]
_REASON = "the CPU backend does not take some views, so those are no valid calls"


class InvalidViews:
    def __init__(self, subject: Subject, limitations: Limitations) -> None:
        self._subject, self._limitations = subject, limitations
        self._dense = {key: each.default for key, each in storage_settings(subject) if not key.endswith(".in_place")}
        self._invalid: list[set[_View]] = []

    def __contains__(self, plan: Plan) -> bool:
        return bool(self._invalid) and any(map(set(self._views(plan)).issuperset, self._invalid))

    def learn(self, plan: Plan, failure: Callable[[Plan], str]) -> bool:
        """Says whether the CPU backend fails on a case because of its views. `failure` names how, if at all."""
        views = self._views(plan)

        def failure_with(names: Iterable[_View]) -> str:
            settings = {key: value for name in names for key, value in views[name].items()}
            return failure(self._subject.plan({**plan.values, **self._dense, **settings}))

        if not (views and (kind := failure(plan))) or kind == (when_dense := failure_with(())):
            return False
        self._invalid += [{name} for name in views if failure_with([name]) not in ("", when_dense)] or [set(views)]
        self._limitations.add(LimitationKind.cases_not_run, _REASON)
        return True

    def _views(self, plan: Plan) -> dict[_View, dict[str, Value]]:
        """Gives each way in which an operand is not dense, with the settings that make it so."""
        views: dict[_View, dict[str, Value]] = defaultdict(dict)
        for key, dense in self._dense.items():
            operand, way, *padded = key.split(".")
            if (value := plan.values[key]) != dense and operand in plan.shapes:
                innermost = [*plan.shapes[operand]][-1]
                if way == "order" and not str(value).endswith(innermost):
                    way = "stride within a row"
                views[operand, f"gap along {padded[0]}" if padded else way][key] = value
        return views
