"""Templates to HTML. Every value is escaped and made inert, and a page can load nothing and run only its own script."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pramana_cli.views import wording
from pramana_cli.views.comparison import MEANINGS, sides_of
from pramana_cli.views.marking import marked
from pramana_proto.text import counted, inert

_STYLE, _SCRIPT = ((files(__package__) / "templates" / name).read_text("utf-8") for name in ("style.css", "keys.js"))
POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'; "
    f"script-src 'sha256-{b64encode(sha256(_SCRIPT.encode()).digest()).decode()}'"
)


def _shown(value: Any) -> Any:
    return inert(value.replace("\r\n", "\n")) if isinstance(value, str) and not isinstance(value, Markup) else value


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({counted(len(text) - most, 'more character')})"


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {"style": Markup(_STYLE), "script": Markup(_SCRIPT), "policy": POLICY}
_environment.globals |= {"marked": marked, "sides_of": sides_of, "meanings": MEANINGS}
_environment.filters |= {
    "clip": _clip,
    "counted": counted,
    "duration": wording.duration,
    "indented": wording.indented,
    "moment": wording.moment,
    "readable": wording.readable,
    "number": "{:,}".format,
}


def render(template: str, *, root: str | None = None, **values: Any) -> str:
    """`root` is the path under which the pages are served. Without it the page is a report, and links to no other."""
    return _environment.get_template(template).render(root=root, **values)
