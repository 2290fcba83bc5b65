"""Messages as Dask carries them: a pickle, and the memory of its large arrays, which is sent without a copy.

Only the two ends open one, so the scheduler between them needs nothing of this package.
"""

import pickle
from collections.abc import Sequence
from typing import Any

Parcel = Sequence[memoryview]

# Dask takes longer over a frame of its own than it takes to copy this much.
_SMALLEST_FRAME = 64 << 10


def pack(message: object) -> Parcel:
    frames: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if (memory := buffer.raw()).nbytes < _SMALLEST_FRAME:
            return True
        frames.append(memory)
        return False

    pickled = pickle.dumps(message, 5, buffer_callback=stays_inside)
    return [memoryview(pickled), *frames]


def unpack(parcel: Parcel) -> Any:
    return pickle.loads(parcel[0], buffers=parcel[1:])
