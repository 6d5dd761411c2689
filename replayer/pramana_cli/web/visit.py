"""One request, as a page sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from starlette.responses import HTMLResponse

from pramana_cli.views.paging import page_number
from pramana_cli.web.rendering import render
from pramana_exporter.store import Store


@dataclass(frozen=True, slots=True)
class Visit:
    store: Store
    root: str
    query: Mapping[str, str]

    @property
    def page(self) -> int:
        return page_number(self.query.get("page", ""))

    def to_page(self, number: int) -> str:
        kept = {name: value for name, value in self.query.items() if value and name != "at"}
        return "?" + urlencode(kept | {"page": number})

    def show(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        return HTMLResponse(render(template, root=self.root, to_page=self.to_page, **values), status)
