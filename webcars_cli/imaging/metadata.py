"""An image's file without its GPS location, device serials or other private metadata. Pixels and credits stay.

Only what is known to be harmless is kept, since cameras and editors each have their own places for the rest.
"""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree

from PIL import Image
from PIL.ExifTags import Base as Tag

_EXIF_CREDITS = (Tag.Artist, Tag.Copyright, Tag.XPAuthor)
_EXIF_KEPT = {
    *_EXIF_CREDITS,
    Tag.Orientation,
    Tag.XResolution,
    Tag.YResolution,
    Tag.ResolutionUnit,
    Tag.YCbCrPositioning,
}
_XMP_CREDITS = re.compile(
    r"\{http://(purl\.org/dc/elements/1\.1/\}(creator|rights)|ns\.adobe\.com/photoshop/1\.0/\}(Credit|Source)"
    r"|(ns\.adobe\.com/xap/1\.0/rights/|creativecommons\.org/ns#)\}\w+)"
)
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_IPTC_KEPT = {(1, 90), (2, 0), (2, 80), (2, 85), (2, 110), (2, 115), (2, 116)}  # encoding, version and credits
_CREDIT_WORDS = re.compile(rb"copyright|\(c\)|\xc2\xa9|author|credit|licen[cs]e|photo by|file source: http", re.I)

_EXIF, _XMP, _PHOTOSHOP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # one that has a length, or ends the image
_JPEG_COLOUR = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_PNG_PIXELS = {b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS"}
_PNG_KEPT = {*_PNG_PIXELS, b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT", b"pHYs"}
_PNG_CREDITS = (b"author", b"artist", b"copyright", b"disclaimer", b"license")
_PNG_XMP = b"XML:com.adobe.xmp\0\0\0\0\0"
_WEBP_KEPT = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}


def strip_private_metadata(data: bytes) -> bytes:
    """Return a JPEG, PNG or WebP file less its private metadata, or as it is if it has none."""
    return _stripped(data, bare=False)


def without_metadata(data: bytes) -> bytes:
    """Return a JPEG, PNG or WebP file with only what its pixels need. Any other comes back as it is."""
    return _stripped(data, bare=True)


def exif_credits(data: bytes) -> bytes:
    """Return an EXIF block that holds only the image's author and copyright, for a copy that is encoded afresh."""
    with suppress(Exception), Image.open(io.BytesIO(data)) as image:  # damaged metadata raises nearly anything
        return _only(image.getexif(), set(_EXIF_CREDITS))
    return b""


def _stripped(data: bytes, *, bare: bool) -> bytes:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _webp(data, bare)
    if data.startswith(b"\x89PNG"):
        return b"".join(_png(data, bare))
    return b"".join(_jpeg(data, bare)) if data.startswith(b"\xff\xd8") else data


def _jpeg(data: bytes, bare: bool) -> Iterator[bytes]:
    """Yield the segments to keep. Whatever follows the image, such as a phone's video, is left out."""
    end = 0
    while found := _JPEG_MARKER.search(data, end):
        start, marker = found.start(), found[0][1]
        yield data[end:start]
        if marker == 0xD9:
            yield found[0]
            return
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker < 0xE0 or (bare and data.startswith(b"Adobe", start + 4)):  # which says how colours are coded
            yield data[start:end]
        elif not bare and 0 < len(kept := _jpeg_segment(marker, data[start + 4 : end])) < 2**16 - 2:
            yield found[0] + (len(kept) + 2).to_bytes(2) + kept
    yield data[end:]


def _jpeg_segment(marker: int, body: bytes) -> bytes:
    if body.startswith(_EXIF):
        return _exif(body)
    if body.startswith(_XMP):
        return (kept := _xmp(body[len(_XMP) :])) and _XMP + kept
    if body.startswith(_PHOTOSHOP):
        return _iptc(body)
    is_kept = _CREDIT_WORDS.search(body) if marker == 0xFE else body.startswith(_JPEG_COLOUR)
    return body if is_kept else b""


def _png(data: bytes, bare: bool) -> Iterator[bytes]:
    yield data[:8]
    start, kind = 8, b""
    while kind != b"IEND" and start + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        whole, start = data[start : start + size + 12], start + size + 12
        body, kept = whole[8:-4], b""
        if bare:
            yield whole * (kind in _PNG_PIXELS)
        elif kind in _PNG_KEPT or (kind.endswith(b"Xt") and body.partition(b"\0")[0].lower() in _PNG_CREDITS):
            yield whole
        elif kind == b"eXIf":
            kept = _exif(body).removeprefix(_EXIF)
        elif body.startswith(_PNG_XMP):
            kept = (credits := _xmp(body[len(_PNG_XMP) :])) and _PNG_XMP + credits
        if kept:
            yield len(kept).to_bytes(4) + kind + kept + zlib.crc32(kind + kept).to_bytes(4)


def _webp(data: bytes, bare: bool) -> bytes:
    chunks: list[tuple[bytes, bytes]] = []
    start, end = 12, min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    while start + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, start)
        body, start = data[start + 8 : start + 8 + size], start + 8 + size + size % 2
        if kind == b"EXIF" and not bare:
            chunks.append((kind, _exif(body).removeprefix(_EXIF)))
        elif kind == b"XMP " and not bare:
            chunks.append((kind, _xmp(body)))
        elif kind in _WEBP_KEPT:
            chunks.append((kind, body))
    present = {kind for kind, body in chunks if body}
    absent_flags = 0x08 * (b"EXIF" not in present) + 0x04 * (b"XMP " not in present)
    chunks = [(kind, bytes([body[0] & ~absent_flags]) + body[1:] if kind == b"VP8X" else body) for kind, body in chunks]
    packed = b"".join(
        struct.pack("<4sI", kind, len(body)) + body + bytes(len(body) % 2) for kind, body in chunks if body
    )
    return struct.pack("<4sI4s", b"RIFF", len(packed) + 4, b"WEBP") + packed


def _exif(block: bytes) -> bytes:
    """Return the harmless tags in a new block, since an editor may leave a removed tag's value in the old."""
    with suppress(Exception):  # damaged metadata raises nearly anything
        (exif := Image.Exif()).load(block)
        return _only(exif, _EXIF_KEPT)
    return b""


def _only(exif: Image.Exif, tags: set[Tag]) -> bytes:
    kept = Image.Exif()
    for tag in sorted(tags & set(exif)):
        try:
            # Pillow reads text as Latin-1 and writes it as ASCII, so a name with accents goes back as its bytes.
            kept[tag] = value.encode("latin-1") if isinstance(value := exif[tag], str) else value
            kept.tobytes()
        except Exception:  # one damaged tag must not cost the credits
            kept.pop(tag, None)
    return kept.tobytes() if kept else b""


def _xmp(packet: bytes) -> bytes:
    kept = ElementTree.Element(f"{_RDF}Description", {f"{_RDF}about": ""})
    with suppress(ElementTree.ParseError, LookupError, ValueError):
        for found in ElementTree.fromstring(packet.rstrip(b"\0")).iter(kept.tag) if b"<!DOCTYPE" not in packet else ():
            kept.attrib |= {name: value for name, value in found.items() if _XMP_CREDITS.fullmatch(name)}
            kept.extend(child for child in found if _XMP_CREDITS.fullmatch(child.tag))
    if len(kept) + len(kept.attrib) == 1:
        return b""
    root = ElementTree.Element("{adobe:ns:meta/}xmpmeta")
    ElementTree.SubElement(root, f"{_RDF}RDF").append(kept)
    return ElementTree.tostring(root, "utf-8")


def _iptc(block: bytes) -> bytes:
    header, kept = b"8BIM\x04\x04\0\0", b""
    records = block.partition(header)[2][4:]
    while len(records) >= 5 and records[0] == 0x1C:
        end = 5 + int.from_bytes(records[3:5])
        kept += records[:end] * ((records[1], records[2]) in _IPTC_KEPT)
        records = records[end:]
    return kept and _PHOTOSHOP + header + len(kept).to_bytes(4) + kept + bytes(len(kept) % 2)
