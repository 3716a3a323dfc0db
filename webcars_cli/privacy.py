"""What may leave a workspace. Exports, cards, reports, classifier files and messages all ask here.

`imaging.metadata` does the same for what is inside an image's file.
"""

import re
from pathlib import PureWindowsPath
from urllib.parse import unquote

_AFTER_SCHEME = re.compile(r"(?<=://)\S*[^\s:;,.)'\"]")
# The second form is a password that holds a slash, which a port number cannot be mistaken for.
_USER = re.compile(r"^(?:[^/?#]*@|[^/?#:\[]*:(?!\d*(?:[/?#]|$))[^@]*@)")
_PARAMETER = re.compile(r"([?&;#])([^?&;#]*)")
_SECRET_NAME = re.compile(
    r"sig|token|key|auth|pass|pwd|secret|credential|sess|policy|hmac|jwt|ticket|expires|^x-(amz|goog|oss)-|accessid"
    r"|^(code|hash|sid|user(name)?|login|e?mail|s|s[eprtv]|spr|sk\w+)$",
    re.IGNORECASE,
)
_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_ABSOLUTE = re.compile(r"file:|~?/(?!/)|[a-z]:[\\/]|\\\\", re.IGNORECASE)


def without_credentials(text: str) -> str:
    """Return `text` with no user, password, key or signature in any URL that it holds."""
    return _AFTER_SCHEME.sub(lambda found: _less_secrets(found[0]), text) if "://" in text else text


def public_location(location: str) -> str:
    """Return a URL without its credentials, or the last name of a path on this machine."""
    if _ABSOLUTE.match(location):
        return PureWindowsPath(location).name if "\\" in location else location.rstrip("/").rpartition("/")[2]
    return public_address(location)


def public_address(location: str) -> str:
    """Return a URL without its credentials. A path stays as it is."""
    scheme, separator, address = location.partition("://")
    return scheme + separator + _less_secrets(address)


def public_origin(origin: str, sha256: str, *, is_shared: bool) -> str:
    """Return an origin as an export gives it. If two images would share it, part of the hash is added."""
    public = public_location(origin)
    return f"{public}#{sha256[:12]}" if is_shared and public != origin else public


def _less_secrets(address: str) -> str:
    base = _USER.sub("", address, count=1)
    kept = _PARAMETER.sub(lambda found: "" if _is_secret(*found.groups()) else found[0], base)
    return kept.replace("&", "?", 1) if "?" in base and "?" not in kept else kept


def _is_secret(separator: str, parameter: str) -> bool:
    """Return whether it is named as a secret, looks like a random token, or is itself a URL that holds one."""
    name, has_value, value = unquote(parameter).partition("=")
    if not has_value:
        return separator == "?" and _holds_token(name)
    return bool(_SECRET_NAME.search(name)) or _holds_token(value) or without_credentials(value) != value


def _holds_token(text: str) -> bool:
    return any(not (run.isalpha() or run.isdigit()) for run in _RUN.findall(text))
