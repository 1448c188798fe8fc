"""The model calls of one attempt at a task.

A second attempt runs its commands again, and `ls -l` or a test runner then prints other times. Where nothing
else differs, the model is shown the times of the first attempt, so the call that was paid for is replayed.
"""

import re
from collections import Counter

from actors.calls import Message, Reply, Request
from actors.unit import Runtime
from engine.bill import Bill, bill_for
from engine.digest import digest

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_FLEETING = re.compile(
    rf"""\b(
        (?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\ )?{_MONTH}\ [ \d]?\d\ \d\d:\d\d(?::\d\d)?  # ls -l, date
      | \d{{4}}-\d\d-\d\d(?:[T\ ]\d\d:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?)?               # stat, logs
      | (?:\d{{1,4}}m)?\d{{1,9}}(?:\.\d{{1,9}})?\ ?(?:ms|s|seconds)                    # test runners, time
      | at\ 0x[0-9a-f]{{6,16}}                                                         # Python's repr
    )\b""",
    re.VERBOSE,
)


class Calls:
    """`start` is a digest of all that the attempt starts from, so an edited date is never taken for the clock's."""

    def __init__(self, runtime: Runtime, start: str) -> None:
        self._runtime, self._start = runtime, start
        self._asked: Counter[str] = Counter()
        self.replies: list[Reply] = []  # those that were served

    @property
    def bill(self) -> Bill:
        return Bill.total(map(bill_for, self.replies))

    async def ask(self, request: Request) -> Reply:
        pieces = [_FLEETING.split(message.text) for message in request.messages]
        lasting = digest(self._start, [piece[::2] for piece in pieces], _tool_calls(request.messages))[:32]
        draw = self._asked[lasting]  # the same again is another sample, as it would be at the provider
        self._asked[lasting] += 1

        async def readings() -> list[list[str]]:
            return [piece[1::2] for piece in pieces]

        if any(len(piece) > 1 for piece in pieces):
            first_seen = await self._runtime.record(f"times {draw} {lasting}", readings)
            for piece, seen in zip(pieces, first_seen, strict=True):
                piece[1::2] = seen
            messages = zip(request.messages, map("".join, pieces), strict=True)
            request = request._replace(messages=tuple(one._replace(text=text) for one, text in messages))
        reply = await self._runtime.ask(request, draw=draw)
        if reply.latency_s is not None:
            self.replies.append(reply)
        return reply


def _tool_calls(messages: tuple[Message, ...]) -> list[tuple[str, ...]]:
    return [call[:3] for message in messages for call in message.tool_calls]
