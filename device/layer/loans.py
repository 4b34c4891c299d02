"""The host's memory while a command that does not block has the use of it.

What such a command reads is watched, and what it writes arrives only when the host has waited for it.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pitchspec.device.ranges import Footprint
from pitchspec.reference.elements import Array

from .allocation import Box
from .clients import Client
from .mistakes import Mistake
from .ordering import Access, Commands, Running

_MOST_LOANS = 64


class _Loan(NamedTuple):
    access: Access
    box: Box
    content: Array | int
    """What is to be written, or the checksum of what was read."""


def checksum(content: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(content).data)


class Loans:
    def __init__(self, client: Client, found: Callable[[Mistake], None]) -> None:
        self._client, self._found, self._loans = client, found, list[_Loan]()

    def fetch(self, box: Box, target: Array) -> None:
        if box.is_dense and target.flags.c_contiguous:
            self._client.read_into(box.start, target.reshape(-1))
        else:
            self._client.read_into(box.start, span := np.empty(box.end - box.start, np.uint8))
            target[...] = box.moved(-box.start).of(span)

    def _exists(self, box: Box) -> bool:
        return bool(self._client.call(self._client.addresses.is_mapped, box.start, box.end - box.start))

    def checksum_at(self, box: Box) -> int | None:
        """Gives None if the host has freed that memory."""
        if not self._exists(box):
            return None
        self.fetch(box, now := np.empty(box.extents[::-1], np.uint8))
        return checksum(now)

    def _store(self, box: Box, content: Array) -> None:
        starts = box.ranges.starts.tolist()
        for start, row in zip(starts, np.ascontiguousarray(content).reshape(len(starts), -1), strict=True):
            self._client.write(start, row)

    def read(self, command: Running, box: Box, target: Array, watched: bool) -> None:
        access = self._after_others(Access(command, Footprint(read=box.ranges), "host memory"))
        self.fetch(box, target)
        if watched:
            self._lend(_Loan(access, box, checksum(target)))

    def write(self, command: Running, box: Box, content: Array, blocks: bool) -> None:
        access = self._after_others(Access(command, Footprint(written=box.ranges), "host memory"))
        if blocks:
            self._store(box, content)
            self._client.flush()
        else:
            self._lend(_Loan(access, box, content.copy()))

    def recall(self, command: Running, box: Box) -> None:
        """Ends the loans of some memory that the host is to lose."""
        self._after_others(Access(command, Footprint(read=box.ranges), "host memory"))

    def _lend(self, loan: _Loan) -> None:
        self._loans.append(loan)
        if len(self._loans) > _MOST_LOANS:
            self._end(self._loans.pop(0))

    def _after_others(self, access: Access) -> Access:
        for loan in [*self._loans]:
            if clash := access.clash(loan.access):
                earlier = loan.access.command
                if not access.command.past.has(earlier.number):
                    what = f"{access.command.what} {clash[1]} host memory that {earlier.what} {clash[2]}"
                    self._found(Mistake("host_race", f"{what}, and no event or wait orders the two"))
                self._loans = [each for each in self._loans if each is not loan]
                self._end(loan)
        return access

    def end(self, known: Commands) -> None:
        """Ends the loans of the commands that the host has learnt to be complete."""
        ended = [loan for loan in self._loans if known.has(loan.access.command.number)]
        self._loans = [loan for loan in self._loans if not known.has(loan.access.command.number)]
        for loan in ended:
            self._end(loan)

    def _end(self, loan: _Loan) -> None:
        access, box, content = loan
        if not self._exists(box):
            change = "frees"
        elif isinstance(content, int):
            change = "changes" if self.checksum_at(box) != content else ""
        else:
            self._store(box, content)
            self._client.flush()
            change = ""
        if change:
            what = f"the memory that it gave {access.command.what}, which does not block"
            self._found(Mistake("host_race", f"the host {change} {what}, before it waits for that command's event"))

    def abandon(self) -> None:
        """The host has ended, or finished its work."""
        for access, _, content in self._loans:
            if not isinstance(content, int):
                what = f"{access.command.what} does not block, and the host never waits for its event or its queue"
                self._found(Mistake("host_race", f"{what}, so what it reads may not have arrived"))
        self._loans = []
