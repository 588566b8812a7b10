"""The page on which links for watchers are given out and ended."""

from starlette.responses import Response

from farm.base.errors import InputError
from farm.ui.console.access import WATCHER, is_loopback
from farm.ui.console.pages import Visit, go_to, page

_LONGEST_NAME = 60


def watchers_page(visit: Visit, problem: str = "") -> Response:
    key, address = visit.console.key, str(visit.request.base_url)
    links = [
        (code, name, f"{address}?token={key.signed('token', f'{WATCHER}-{code}')}")
        for code, name in key.watchers().items()
    ]
    status = 409 if problem else 200
    return page("watchers", status, links=links, problem=problem, only_here=is_loopback(address))


def add(visit: Visit) -> Response:
    name = " ".join(visit.fields.get("name", "").split())
    try:
        if not (name and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise InputError(f"Give the watcher's name, in at most {_LONGEST_NAME} letters.")
        visit.console.key.add_watcher(name)
    except InputError as error:
        return watchers_page(visit, str(error))
    return go_to("/watchers")


def revoke(visit: Visit) -> Response:
    visit.console.key.remove_watcher(visit.part("code"))
    return go_to("/watchers")
