"""Each format, read back by the libraries that users load it with."""

import hashlib
import io
import re
import shutil

import datasets
import pytest
import webdataset
from helpers import SUBJECT_NAMES, exported, query
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.datasets import ImageFolder

from webcars_cli import ExportSettings, export_clean, import_pictures
from webcars_cli.choices import Format
from webcars_cli.duplicates import connected_groups
from webcars_cli.export.splits import choose_splits


def labelled(pairs):
    return sorted((hashlib.sha256(image.convert("RGB").tobytes()).hexdigest(), int(label)) for image, label in pairs)


@pytest.mark.parametrize("share", [0, 0.25])
def test_every_format_loads_as_the_same_pictures_and_labels(cleaned, tmp_path, monkeypatch, share):
    monkeypatch.setattr("webcars_cli.export.formats.SHARD_BYTES", 50_000)
    out = {f: export_clean(cleaned, tmp_path / f, ExportSettings(format=f, val_share=share)).folder for f in Format}
    loaded = {f: datasets.load_dataset(str(out[f]), cache_dir=tmp_path / "cache") for f in Format}
    counts = []
    for split, their_name in [("train", "train"), ("val", "validation")][: 1 + bool(share)]:
        expected = labelled(ImageFolder(out["folder"] / (split if share else "")))
        counts.append(len(expected))
        for form in ("folder", "csv", "parquet"):
            assert labelled((row["image"], row["label"]) for row in loaded[form][their_name]) == expected, form
        assert labelled((row["jpg"], row["cls"]) for row in loaded["webdataset"][their_name]) == expected
        shards = sorted(map(str, out["webdataset"].glob(f"{split}-*.tar")))
        assert (
            labelled(webdataset.WebDataset(shards, shardshuffle=False).decode("pil").to_tuple("jpg", "cls")) == expected
        )
    assert counts == ([26, 9] if share else [35])
    assert len(list(out["webdataset"].glob("train-*.tar"))) > 1
    names = loaded["parquet"]["train"].features["label"].names
    assert all(names[row["label"]] == row["category"] for row in loaded["parquet"]["train"])
    assert sorted(names) == sorted(SUBJECT_NAMES.values())


@pytest.mark.parametrize("form", Format)
@pytest.mark.parametrize("share", [0, 0.2])
def test_an_export_imports_again_with_its_categories_splits_credits_and_names(cleaned, tmp_path, form, share):
    folder = export_clean(cleaned, settings=ExportSettings(format=form, val_share=share, test_share=share)).folder
    splits = {row["sha256"]: row["split"] if share else None for row in exported(folder)}
    columns = "category, sha256, author, license, page_url"
    expected = [
        row | {"split": splits[row["sha256"]]}
        for row in query(cleaned, f"select {columns} from clean_manifest order by 2")
    ]
    packed = [shutil.make_archive(tmp_path / "packed", "zip", cleaned, "clean")] * (form in ("folder", "csv"))
    for number, source in enumerate([folder, *packed]):
        import_pictures(again := tmp_path / str(number), source)
        assert query(again, f"select {columns}, split from manifest order by 2") == expected
        assert all(re.search(r"/(0-\d+|a-tree)\b[^/]*$", row["origin"]) for row in query(again))


def test_the_card_and_the_attribution_file_tell_the_facts(cleaned):
    folder = export_clean(cleaned).folder
    card, credits = (folder / "README.md").read_text(), (folder / "ATTRIBUTION.csv").read_text().splitlines()
    for fact in ("35 pictures in 3 categories", "Not checked against ImageNet", "not measured", "| CC BY 4.0 | 35 |"):
        assert fact in card
    assert "<script>" not in card
    assert (len(credits), "'=Ann,CC BY 4.0" in credits[1]) == (36, True)


def test_resizing_shrinks_and_never_enlarges(cleaned):
    def sizes(side):
        folder = export_clean(cleaned, settings=ExportSettings(resize=side)).folder
        return {Image.open(io.BytesIO(path.read_bytes())).size for path in folder.glob("*/*")}

    assert {min(size) for size in sizes(48)} == {48}
    assert sizes(5000) == sizes(None)


@given(
    st.lists(st.sampled_from("abc"), min_size=1, max_size=30),
    st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=15),
    st.floats(0.01, 0.9),
)
def test_a_split_never_separates_copies_or_takes_a_whole_category(categories, pairs, share):
    family_of = connected_groups(pairs)
    shares = {"val": share / 2, "test": share / 2}
    chosen = choose_splits(categories, [family_of.get(n, n) for n in range(len(categories))], shares)
    assert all(chosen[a] == chosen[b] for a, b in pairs if max(a, b) < len(categories))
    assert {name for name, split in zip(categories, chosen, strict=True) if split == "train"} == set(categories)
