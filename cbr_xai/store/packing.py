"""Compression for the bulk of a record.

Each record is compressed alone, so erasing one leaves nothing of it in another. Deflate is given
a preset dictionary: the words that most records share, and then the record's own feature names.
"""

import json
import zlib
from collections.abc import Iterable
from functools import lru_cache

from cbr_xai.store.vocabulary import VOCABULARY

_FORMAT = b"\x01"  # names the vocabulary, which can never change once it is released
_RAW = -15  # no header and no checksum: the ledger has the row's digest
_LARGEST = 2**28  # bytes, so that a row from someone else cannot fill the memory


@lru_cache(maxsize=16)
def _dictionary(features: tuple[str, ...]) -> bytes:
    names = json.dumps(dict.fromkeys(features, 0.0), separators=(",", ":"))
    return (VOCABULARY + names).encode()


def pack(text: str, features: Iterable[str]) -> bytes:
    packer = zlib.compressobj(wbits=_RAW, memLevel=5, zdict=_dictionary(tuple(features)))
    return _FORMAT + packer.compress(text.encode()) + packer.flush()


def unpack(content: bytes, features: Iterable[str]) -> str:
    """Raises ValueError if ``pack`` did not make the content."""
    unpacker = zlib.decompressobj(_RAW, _dictionary(tuple(features)))
    try:
        text = unpacker.decompress(content[1:], _LARGEST)
    except zlib.error as error:
        raise ValueError(error) from error
    if content[:1] != _FORMAT or not unpacker.eof:
        raise ValueError("it is cut short, too long or of another format")
    return text.decode()
