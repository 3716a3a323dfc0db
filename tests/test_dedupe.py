from random import Random

import numpy as np
import pytest
from helpers import encode, jpeg, picture, query, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from webcars_cli import dedupe, import_pictures
from webcars_cli.errors import InputError
from webcars_cli.imaging.fingerprint import BLANK, SHORT_BYTES, VIEWS, fingerprint
from webcars_cli.imaging.matching import CONFIRM_BITS, group_copies, nearest_copies

ORIGINAL = picture(1, (400, 300))


def at(position):
    """A fingerprint whose long hashes lie `position` bits along a line."""
    return (bytes(SHORT_BYTES) + np.packbits(np.arange(256) < position).tobytes()) * VIEWS


@pytest.mark.parametrize(
    "copy",
    [
        encode(ORIGINAL.reduce(2)),
        encode(ORIGINAL, quality=30),
        encode(ORIGINAL.convert("L")),
        encode(ORIGINAL.resize((200, 200))),
        encode(ImageOps.mirror(ORIGINAL)),
        encode(ImageOps.expand(ORIGINAL, 30, "white")),
    ],
    ids=["half size", "recompressed", "grey", "squashed", "mirrored", "border"],
)
def test_an_edited_copy_is_found_among_other_pictures(copy):
    known = [fingerprint(data) for data in (jpeg(2), encode(ORIGINAL), jpeg(3))]
    assert nearest_copies([fingerprint(jpeg(4)), fingerprint(copy)], known) == {1: 1}


def test_black_shapes_on_transparency_are_told_apart():
    shapes = [Image.new("RGBA", (100, 100)) for _ in range(2)]
    ImageDraw.Draw(shapes[0]).ellipse((10, 20, 70, 90), "black")
    ImageDraw.Draw(shapes[1]).polygon([(10, 90), (60, 10), (90, 80)], "black")
    assert group_copies([fingerprint(encode(shape, "PNG")) for shape in shapes]) == [0, 1]


@pytest.mark.parametrize("colour", ["white", "blue"])
def test_a_picture_of_one_colour_is_blank(colour):
    assert fingerprint(encode(Image.new("RGB", (50, 50), colour))) == BLANK


def test_the_ends_of_a_chain_both_lead_even_when_its_middle_is_the_best_picture():
    assert group_copies([at(CONFIRM_BITS), at(0), at(2 * CONFIRM_BITS)]) == [1, 1, 2]


@given(st.lists(st.integers(0, 256), max_size=12))
def test_members_are_near_their_leader_and_leaders_are_far_apart(positions):
    leaders = group_copies([at(position) for position in positions])
    assert all(abs(positions[i] - positions[leader]) <= CONFIRM_BITS for i, leader in enumerate(leaders))
    assert all(np.diff(sorted(positions[leader] for leader in set(leaders))) > CONFIRM_BITS)


def test_many_equal_fingerprints_are_one_group():
    assert set(group_copies([Random(0).randbytes(len(at(0)))] * 5000)) == {0}


def test_copies_references_and_the_test_set_are_each_marked(workspace, tmp_path):
    files = {"large": encode(ORIGINAL), "small": encode(ORIGINAL.reduce(2)), "same": encode(ORIGINAL)}
    files |= {
        "known": jpeg(2),
        "tested": jpeg(3),
        "other": jpeg(4),
        "blank": encode(Image.new("RGB", (9, 9))),
    }
    for name, data in files.items():
        write(tmp_path / "fox" / f"{name}.jpg", data)
    write(tmp_path / "imagenet" / "n01" / "broken.JPEG", b"junk")
    write(tmp_path / "imagenet" / "n01" / "n01_7.JPEG", encode(picture(2, (200, 150))))
    import_pictures(workspace, tmp_path / "fox")
    import_pictures(workspace, write(tmp_path / "test" / "t.png", encode(picture(3), "PNG")).parent, "test")

    result = dedupe(workspace, tmp_path / "imagenet")
    assert (result.identical, result.near_copies, result.in_reference, result.in_test_set) == (1, 1, 1, 1)
    assert (result.pictures, result.blank, result.references[0].pictures) == (6, 1, 1)
    assert query(workspace, "select excluded_as from copies where excluded = 'in-reference'") == [
        {"excluded_as": "n01/n01_7.JPEG"}
    ]
    leaders = query(
        workspace,
        "select width from copies join images on images.sha256 = copy_group and copies.sha256 != copy_group",
    )
    assert leaders == [{"width": 400}]


def test_a_reference_is_remembered_after_its_folder_has_gone(workspace, tmp_path, monkeypatch):
    import_pictures(workspace, write(tmp_path / "fox" / "a.jpg", jpeg(1)).parent)
    known = write(tmp_path / "imagenet" / "b.jpg", jpeg(2))
    monkeypatch.setenv("WEBCARS_IMAGENET", str(known.parent))
    assert dedupe(workspace).in_reference == 0
    known.rename(tmp_path / "fox" / "b.jpg")
    import_pictures(workspace, tmp_path / "fox")
    assert dedupe(workspace).in_reference == 1


def test_an_empty_reference_is_an_error_not_a_clean_bill(workspace, tmp_path):
    import_pictures(workspace, write(tmp_path / "fox" / "a.jpg", jpeg(1)).parent)
    with pytest.raises(InputError, match="not a folder with pictures"):
        dedupe(workspace, tmp_path / "imagenett")
    assert dedupe(workspace).references == []
