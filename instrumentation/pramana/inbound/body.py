"""A copy of a request's or response's body, made as it passes."""

import sys
import zlib
from tempfile import SpooledTemporaryFile

from pramana_proto.errors import UnrecordableError
from pramana_proto.limits import MAX_PAYLOAD, MIB
from pramana_proto.signals import let_through

_TOO_LARGE = f"it is past the limit of {MAX_PAYLOAD // MIB} MiB"


class Body:
    """A large one waits on disk, since most uploads and downloads take no step and are never recorded."""

    def __init__(self) -> None:
        self.size = 0
        self._file: SpooledTemporaryFile[bytes] | None = None
        self._lost = ""

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        if self.size > MAX_PAYLOAD:
            self.close(_TOO_LARGE)
        elif piece and not self._lost:
            try:
                self._file = self._file or SpooledTemporaryFile(MIB)  # noqa: SIM115
                self._file.write(piece)
            except (OSError, TypeError) as error:
                let_through(error)
                self.close(f"it could not be kept: {type(error).__name__}")

    def read(self, encoding: str = "") -> bytes:
        """Decompressed, so that secrets and the redactor's patterns are found in it."""
        if self._lost:
            raise UnrecordableError(self._lost)
        if self._file is None:
            return b""
        self._file.seek(0)
        try:
            data = _decompress(self._file.read(), encoding.strip().lower())
        except Exception as error:
            let_through(error)
            raise UnrecordableError("it could not be decompressed") from error
        if len(data) > MAX_PAYLOAD:
            raise UnrecordableError(_TOO_LARGE)
        return data

    def close(self, reason: str = "its run has ended") -> None:
        self._lost = self._lost or reason
        if self._file:
            self._file.close()
            self._file = None


def _decompress(data: bytes, encoding: str) -> bytes:
    if encoding in ("", "identity"):
        return data
    if encoding == "zstd":
        import zstandard

        return zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(MAX_PAYLOAD + 1)
    if encoding == "br":
        return bytes(sys.modules["brotli"].Decompressor().process(data, output_buffer_limit=MAX_PAYLOAD + 1))
    return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_PAYLOAD + 1)
