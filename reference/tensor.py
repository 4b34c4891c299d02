"""A tensor: a layout, a shape, paddings and an element type. It describes a buffer and holds no data."""

from typing import Literal, overload

from .host import HostTensor, host_of, transformed
from .layouts.geometry import Geometry


class Tensor(Geometry):
    """`Tensor("bfyx", {"f": 6, "x": 3}, lower={"x": 1})`. Treat it as immutable."""

    def host(self, upstream: bool = False) -> HostTensor:
        """What the host tells a kernel about this tensor."""
        return host_of(self, upstream)

    @overload
    def transform(self, layout: str, upstream: Literal[False] = False) -> "Tensor": ...
    @overload
    def transform(self, layout: str, upstream: Literal[True]) -> HostTensor: ...
    @overload
    def transform(self, layout: str, upstream: bool) -> "Tensor | HostTensor": ...
    def transform(self, layout: str, upstream: bool = False) -> "Tensor | HostTensor":
        """A new, unpadded tensor in another layout. Upstream's may be no valid tensor, so it is a host tensor."""
        if upstream:
            return self.host().transform(layout, upstream=True)
        target = transformed(self, layout)
        return Tensor(target.layout, target.sizes, dtype=self.dtype)

    def flatten(self, upstream: bool = False) -> HostTensor:
        """The same elements at the same addresses, with features and spatial axes counted as one axis."""
        return self.host(upstream).flatten(upstream)
