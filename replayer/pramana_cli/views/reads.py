"""Clock, random and input reads, in words instead of the form in which replay needs them."""

import re
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from pramana_cli.views import wording
from pramana_cli.views.contents import Content
from pramana_proto.reads import Read
from pramana_proto.values import plain

_CHECKSUM = re.compile(r" [0-9a-f]{8}$")  # of a draw's arguments
_PER_SECOND = {
    **dict.fromkeys(("datetime.now", "datetime.utcnow", "date.today", "time.time_ns"), 1e9),
    **dict.fromkeys(("time.time", "time.localtime", "time.gmtime", "time.ctime", "time.asctime", "time.strftime"), 1),
}
_PICKS = re.compile(r"(random|secrets)\.(choice|choices|sample|shuffle)")


def is_bookkeeping(read: Read) -> bool:
    """It only serves replay: the number of a child process, the end of a lane, or of a wait without an outcome."""
    if read.name == "child process":
        return True
    if read.site.function and not read.site.file and read.kind != "input":
        return True  # a framework's own ids and timestamps, which come by the dozen for each step
    return read.name in ("waited", "wait finish") and isinstance(read.value, list) and read.value[-1:] == [None]


def name_of(read: Read) -> str:
    return _CHECKSUM.sub("", read.name)


def value_of(read: Read) -> Content:
    name, value = name_of(read), plain(read.value)
    line = wording.literal(value)
    with suppress(TypeError, ValueError, LookupError, OverflowError, OSError):  # then it is shown as it is
        if name == "secret":
            return Content(line=f"placeholder {value}: the secret itself is never recorded", absent="secret")
        if name in _PER_SECOND:
            line = datetime.fromtimestamp(value / _PER_SECOND[name]).isoformat(" ", "milliseconds")
        elif name == "uuid4" and isinstance(value, str) and len(value) == 32:  # its bytes, before the version is set
            value = line = str(UUID(value, version=4))
        elif _PICKS.fullmatch(name):
            line = f"{'indexes' if isinstance(value, list) else 'index'} {line}"
        elif name.startswith("wait "):
            line = "" if value[1] is None else wording.duration(value[1] * 1e9)
        elif name == "waited":
            line = wording.literal(value[1])
        elif name == "cut off":
            line = ""
    return Content(value, line)
