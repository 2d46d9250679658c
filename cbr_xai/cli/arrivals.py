"""Standard input in the parts in which it arrives, for a caller who keeps the pipe open."""

import os
import sys
from collections.abc import Iterator
from queue import Empty, Queue
from threading import Thread

from cbr_xai.uploads import Upload

_PAUSE_SECONDS = 0.25  # input that ends before it has paused for this long is one whole table
_BLOCK_BYTES = 1 << 16
_PART_BYTES = 32_000_000


def whole_input() -> Upload:
    return _named(sys.stdin.buffer.read())


def arrivals() -> Iterator[tuple[Upload, bool]]:
    """The complete lines that have arrived, and whether they are all that there ever was.

    Later parts of a text table are given its first line again, as their header.
    """
    if sys.stdin.buffer.seekable():
        yield whole_input(), True
        return
    blocks: Queue[bytes] = Queue(_PART_BYTES // _BLOCK_BYTES)
    Thread(target=_read, args=[sys.stdin.fileno(), blocks], daemon=True).start()
    pending, ended = _take(blocks, _PAUSE_SECONDS)
    if ended:
        yield _named(pending), True
        return
    header, lines_read = b"", 0
    while True:
        end = len(pending) if ended else pending.rfind(b"\n") + 1
        part = pending[:end]
        is_json = not header and part.lstrip().startswith(b"{")
        if part.strip() and (ended or is_json or part.count(b'"') % 2 == 0):
            pending, lines = pending[end:], part.count(b"\n")
            if not (header or is_json or lines_read):
                header, _, part = part.partition(b"\n")
                header, lines_read, lines = header + b"\n", 1, lines - 1
            if part.strip():
                yield _named(header + part, lines_read - bool(header), not header), False
            lines_read += lines
        if ended:
            return
        more, ended = _take(blocks, 0)
        pending += more


def _named(content: bytes, skipped: int = 0, is_json: bool = False) -> Upload:
    ending = ".jsonl" if is_json or content.startswith(b"{") else ""
    return Upload("standard input", content, skipped, ending)


def _read(descriptor: int, blocks: Queue[bytes]) -> None:
    try:
        while block := os.read(descriptor, _BLOCK_BYTES):
            blocks.put(block)
    finally:
        blocks.put(b"")


def _take(blocks: Queue[bytes], pause: float) -> tuple[bytes, bool]:
    """Wait for input, and take it until it pauses. Also says whether it has ended."""
    taken = bytearray(block := blocks.get())
    try:
        while block and len(taken) < _PART_BYTES:
            taken += (block := blocks.get(timeout=pause))
    except Empty:
        pass
    return bytes(taken), not block
