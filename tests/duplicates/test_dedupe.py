"""Copies within a workspace."""

from random import Random

import edits
import imagehash
import numpy as np
import pytest
from helpers import DATA, encode, jpeg, needs_data, picture, query, scene, write
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from webcars_cli import Progress, dedupe, import_pictures
from webcars_cli.duplicates.grouping import choose_leaders, neighbours_of
from webcars_cli.imaging.fingerprint import as_frames, fingerprint
from webcars_cli.imaging.phash import view_hashes

ORIGINAL = scene(1)


def leaders_of(workspace, files):
    """Import and dedupe `files`, and give each one's leader by name."""
    for name, data in files.items():
        write(workspace.parent / "fox" / f"{name}.jpg", data)
    import_pictures(workspace, workspace.parent / "fox")
    dedupe(workspace)
    rows = query(
        workspace,
        """select own.origin, min(leader.origin) as leader from candidates own join copies using (sha256)
        join candidates leader on leader.sha256 = copy_group group by 1""",
    )
    return dict([path.rsplit("/", 1)[1][:-4] for path in row.values()] for row in rows)


def test_the_hashes_are_imagehashs():
    frames = as_frames(fingerprint(encode(ORIGINAL)).frames)[:1]
    for ours, frame in zip(view_hashes(frames, (1.0,))[0, 0], (frames[0], frames[0, :, ::-1]), strict=True):
        theirs = (imagehash.phash(Image.fromarray(frame), size, 64 // size).hash for size in (8, 16))
        assert ours.tobytes() == b"".join(np.packbits(bits).tobytes() for bits in theirs)


@pytest.mark.parametrize("edit", edits.EDITS)
def test_an_edited_copy_is_found_and_bad_files_shift_nothing(workspace, edit):
    files = {"a": encode(ORIGINAL), "b": b"corrupt", "c": encode(scene(2)), "d": encode(edit(ORIGINAL, Random(0)))}
    leaders = leaders_of(workspace, files)
    assert leaders["a"] == leaders["d"] != leaders["c"] == "c"


def test_the_original_leads_its_smaller_cropped_and_bordered_copies(workspace):
    lesser = (edits.resized, edits.recompressed, edits.centre_crop, edits.off_centre_crop, edits.border)
    files = {edit.__name__: encode(edit(ORIGINAL, Random(0))) for edit in lesser}
    assert set(leaders_of(workspace, {**files, "original": encode(ORIGINAL, quality=90)}).values()) == {"original"}


def test_a_photo_turned_by_its_exif_tag_is_a_copy_of_the_upright_one(workspace):
    exif = Image.Exif()
    exif[0x0112] = 6
    files = {"turned": encode(ORIGINAL.transpose(Image.Transpose.ROTATE_90), exif=exif), "upright": encode(ORIGINAL)}
    assert len(set(leaders_of(workspace, files).values())) == 1


def test_black_shapes_on_transparency_and_blank_pictures_are_not_copies(workspace):
    shapes = [Image.new("RGBA", (100, 100)) for _ in range(2)]
    ImageDraw.Draw(shapes[0]).ellipse((10, 20, 70, 90), "black")
    ImageDraw.Draw(shapes[1]).polygon([(10, 90), (60, 10), (90, 80)], "black")
    shapes += [Image.new("RGB", (50, 50), colour) for colour in ("white", "blue")]
    assert len(set(leaders_of(workspace, {n: encode(shape, "PNG") for n, shape in enumerate(shapes)}).values())) == 4
    assert dedupe(workspace).blank == 2


def test_a_workspace_of_blank_pictures_alone_works(workspace):
    assert leaders_of(workspace, {"a": encode(Image.new("RGB", (9, 9)))}) == {"a": "a"}


def test_the_ends_of_a_chain_both_lead_even_when_its_middle_is_the_best_picture(workspace):
    def zoomed(share):
        return edits.cropped(scene(1, (1000, 750)), 1 - share, 0.5, 0.5).resize((400, 300))

    files = {"a": encode(zoomed(1)), "b": encode(zoomed(0.75).resize((600, 450))), "c": encode(zoomed(0.56))}
    leaders = leaders_of(workspace, files)
    assert (leaders["a"], leaders["c"], leaders["b"] in "ac") == ("a", "c", True)


@given(
    st.permutations(range(8)), st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(lambda p: p[0] != p[1]))
)
def test_members_copy_their_leader_and_no_leader_copies_another(order, pairs):
    near = neighbours_of(pairs)
    leaders = choose_leaders(order, near)
    assert leaders.keys() == set(order)
    assert all(leader == member or leader in near[member] for member, leader in leaders.items())
    assert not any(near.get(leader, set()) & set(leaders.values()) for leader in leaders.values())


def test_thousands_of_identical_files_and_many_resaved_ones_make_few_pairs(workspace):
    files = dict.fromkeys(range(5000), jpeg(1)) | {f"resaved-{n}": jpeg(1) + bytes(n) for n in range(1, 300)}
    assert len(set(leaders_of(workspace, files).values())) == 1
    assert query(workspace, "select count(*) as n from copy_pairs") == [{"n": 0}]


@needs_data
def test_different_cars_in_one_studio_pose_are_not_copies(workspace):
    """They are the pairs that a plain pHash takes for copies, and that differ in colour."""
    photos = {
        path.stem: Image.open(path).convert("RGB") for path in sorted((DATA / "cars" / "images").iterdir())[:1500]
    }
    hashes = np.array([imagehash.phash(photo).hash.ravel() for photo in photos.values()], np.float32) * 2 - 1
    colours = np.array([np.asarray(photo.resize((3, 3)))[1, 1] for photo in photos.values()], float)
    names = list(photos)
    near = np.argwhere(np.triu(hashes @ hashes.T >= 64 - 2 * 10, 1))
    pairs = [(names[a], names[b]) for a, b in near if np.abs(colours[a] - colours[b]).max() > 25]
    leaders = leaders_of(workspace, {name: encode(photos[name], quality=95) for pair in pairs for name in pair})
    assert len(pairs) > 10
    assert [pair for pair in pairs if leaders[pair[0]] == leaders[pair[1]]] == []


def test_added_pictures_alone_are_checked_and_find_their_copies_among_the_old(workspace, tmp_path):
    class Counting(Progress):
        def task(self, title, total, unit="pictures"):
            totals[title] = total
            return super().task(title, total, unit)

    totals = {}
    leaders_of(workspace, {number: encode(scene(number)) for number in range(6)})
    dedupe(workspace, write(tmp_path / "known" / "a.jpg", jpeg(1)).parent)
    import_pictures(
        workspace, write(tmp_path / "owl" / "new.jpg", encode(edits.centre_crop(ORIGINAL, Random(0)))).parent
    )
    assert dedupe(workspace, progress=Counting()).near_copies == 1
    assert totals == {"Hashing": 1, "Matching": 1, "Checking the reference": 1}


def test_an_off_centre_crop_of_a_test_picture_is_excluded_by_name(workspace, tmp_path):
    leaders_of(workspace, {"leak": encode(edits.off_centre_crop(ORIGINAL, Random(0))), "other": encode(picture(2))})
    import_pictures(workspace, write(tmp_path / "test" / "t.png", encode(ORIGINAL, "PNG")).parent, "test")
    assert dedupe(workspace).in_test_set == 1
    excluded = query(workspace, "select excluded_as as sha256 from copies where excluded = 'in-test-set'")
    assert excluded == query(workspace, "select sha256 from manifest where role = 'test'")
