"""Filling in the templates. Names come from users and the web, so they are escaped for HTML and for Markdown."""

import re
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from ..privacy import public_location

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    number="{:,}".format,
    percent="{:.1%}".format,
    public=public_location,
    plain=lambda text: re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", " ".join(str(text).split())),
)


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def stylesheet() -> bytes:
    return (files(__package__) / "static" / "style.css").read_bytes()
