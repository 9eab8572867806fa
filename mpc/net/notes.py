"""The messages of the control channel, as JSON."""

import json
from typing import Any

MAX_NOTE_BYTES = 1 << 23

Note = dict[str, Any]

# "to" is the nonce that the recipient chose for this session, and "number" counts the sender's notes.
_NUMBERED = {"to": str, "number": int}
_FIELDS: dict[str, dict[str, type]] = {
    # Every release must understand another's hello, in order to name the difference.
    "hello": {"to": str, "nonce": str, "terms": dict, "pair": str, "common": str, "token": str},
    "ping": _NUMBERED | {"frames": int},
    "stalled": _NUMBERED | {"on_third": bool},
    "ask": _NUMBERED | {"question": int},
    "answer": _NUMBERED | {"question": int, "status": str},
    "stop": _NUMBERED | {"cause": str},
    "bye": _NUMBERED,
}


def encode(kind: str, **fields: object) -> bytes:
    return json.dumps({"kind": kind, **fields}).encode()


def decode(content: bytes) -> Note | None:
    """None for anything but a whole note of a known kind."""
    try:
        note = json.loads(content)
        whole = all(type(note[name]) is kind for name, kind in _FIELDS[note["kind"]].items())
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return dict(note) if whole else None
