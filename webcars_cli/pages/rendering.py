"""Filling in the templates. Names come from users and the web, so they are escaped for HTML and for Markdown."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ..privacy import public_location


def render(package: str, template: str, **values: object) -> str:
    """Return a template of that package's `templates` folder, filled in."""
    return _environment(package).get_template(template).render(values)


def stylesheet() -> bytes:
    return (files(__package__) / "style.css").read_bytes()


@cache
def _environment(package: str) -> Environment:
    options: dict[str, Any] = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    environment = Environment(loader=PackageLoader(package), autoescape=select_autoescape(["html"]), **options)
    environment.filters.update(
        number="{:,}".format, percent="{:.1%}".format, public=public_location, plain=_as_plain_text
    )
    return environment


def _as_plain_text(text: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(str(text).split()))
