"""Writing Universal Binary JSON (<https://ubjson.org>), as XGBoost reads it."""

from functools import lru_cache
from struct import Struct
from typing import Any

import numpy as np

_COUNT = Struct(">cq")
#: For each type of array, how it starts and how its items are written.
_ARRAYS = {
    np.dtype(kind): (b"[$" + marker + b"#", np.dtype(f">{kind}"))
    for kind, marker in {"f4": b"d", "i1": b"i", "u1": b"U", "i4": b"l", "i8": b"L"}.items()
}


def encode(value: Any) -> bytes:
    """Takes dicts, lists, arrays, text and whole numbers; and bytes that it has given before."""
    if isinstance(value, np.ndarray):
        start, dtype = _ARRAYS[value.dtype]
        return start + _COUNT.pack(b"L", len(value)) + value.astype(dtype).tobytes()
    if isinstance(value, dict):
        return b"{%b}" % b"".join([_key(key) + encode(item) for key, item in value.items()])
    if isinstance(value, list):
        return b"".join([b"[#", _COUNT.pack(b"L", len(value)), *map(encode, value)])
    if isinstance(value, str):
        return b"S" + _text(value)
    return value if isinstance(value, bytes) else _COUNT.pack(b"L", value)


def _text(text: str) -> bytes:
    return _COUNT.pack(b"L", len(content := text.encode())) + content


_key = lru_cache(_text)
