"""What a kernel prints, kept up to a limit."""

from ..units import plural

# Enough to read or search, and little enough to keep a notebook responsive.
OUTPUT_LIMIT = 64 << 10


class Capture:
    """Keeps the first `OUTPUT_LIMIT` bytes of a stream and counts the rest."""

    def __init__(self) -> None:
        self.kept = bytearray()
        self._cut_bytes = 0
        self._cut_lines = 0

    def add(self, data: bytes) -> None:
        room = OUTPUT_LIMIT - len(self.kept)
        self.kept += data[:room]
        self._cut_bytes += max(len(data) - room, 0)
        self._cut_lines += data.count(b"\n", room)

    def take(self, unprinted_calls: int = 0) -> str:
        """The text so far, ending with a count of what was cut. Empties the capture."""
        kept, cut = bytes(self.kept), []
        if self._cut_bytes:
            whole_lines = kept[: kept.rfind(b"\n") + 1] or kept
            size = self._cut_bytes + len(kept) - len(whole_lines)
            cut.append(f"{plural(max(self._cut_lines, 1), 'more line')} ({plural(size, 'byte')})")
            kept = whole_lines
        if unprinted_calls:
            cut.append(plural(unprinted_calls, "more printf call"))
        self.kept.clear()
        self._cut_bytes = self._cut_lines = 0
        text = kept.decode(errors="replace")
        return f"{text.removesuffix(chr(10))}\n[output cut: {' and '.join(cut)}]\n" if cut else text
