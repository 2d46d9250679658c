"""Standard input in the parts in which it arrives, for a caller who keeps the pipe open."""

import os
import sys
from collections.abc import Iterator
from queue import Empty, Queue
from threading import Thread

from cbr_xai.uploads import Upload

_NAME = "standard input"
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0\r\n "  # byte-order marks and blanks
_PAUSE_SECONDS = 0.25  # input that ends before it has paused for this long is one whole table
_BLOCK_BYTES = 1 << 16
_PART_BYTES = 32_000_000


def whole_input() -> Upload:
    return _upload(sys.stdin.buffer.read())


def arrivals() -> Iterator[tuple[Upload, bool]]:
    """The complete lines that have come through the pipe, and whether they are its whole input.

    Later parts of a text table are given its first line again, as their header.
    """
    blocks: Queue[bytes] = Queue(_PART_BYTES // _BLOCK_BYTES)
    Thread(target=_read, args=[sys.stdin.fileno(), blocks], daemon=True).start()
    pending, ended = _take(blocks, _PAUSE_SECONDS)
    # In UTF-16 the byte of a line break can be half of a letter, so it is never split.
    while not ended and (b"\n" not in pending.lstrip() or b"\0" in pending[:4]):
        more, ended = _take(blocks, _PAUSE_SECONDS)
        pending += more
    if ended:
        yield _upload(pending), True
        return
    ending = _upload(pending).ending
    header = b"" if ending else pending[: pending.index(b"\n", _blank(pending)) + 1]
    pending, skipped = pending[len(header) :], 0
    while True:
        part = pending if ended else pending[: pending.rfind(b"\n") + 1]
        if ended or ending or part.count(b'"') % 2 == 0:  # or else a cell goes on in the next line
            if part.strip():
                yield Upload(_NAME, header + part, skipped, ending), False
            pending, skipped = pending[len(part) :], skipped + part.count(b"\n")
        if ended:
            return
        more, ended = _take(blocks, 0)
        pending += more


def _blank(content: bytes) -> int:
    return len(content) - len(content.lstrip())


def _upload(content: bytes) -> Upload:
    """As on standard input without a server, JSON Lines is known by its first character."""
    is_json = content[:64].lstrip(_BEFORE_TEXT).startswith(b"{")
    return Upload(_NAME, content, ending=".jsonl" if is_json else "")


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
