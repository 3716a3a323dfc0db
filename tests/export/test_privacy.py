"""Nothing that is made for passing on holds a path, a credential, a location or a serial number."""

import io
import json
import shutil

import numpy as np
import pytest
from fake_site import WEB, reply
from fetch_weights import SMALL_BACKBONE
from helpers import contents, draw_folders, encode, exported, jpeg, picture, query, scene, webcars, write, write_table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

import webcars_cli as api
from webcars_cli.model.weights import find_weights
from webcars_cli.progress import SILENT

EVERYTHING = api.RerankSettings(threshold=0)
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
e:GPSLatitude="PRIVATE"><dc:rights>Studio Nord</dc:rights><e:BodySerialNumber>PRIVATE</e:BodySerialNumber>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def signed(site, path):
    return site.url(path).replace("//", "//me:s3cret@") + "&X-Amz-Signature=s3cret"


@pytest.fixture
def private(site, workspace, tmp_path):
    """Trained on local files, two of them of one name, and signed URLs, with a backbone from a local folder."""
    draw_folders(tmp_path / "in", {"car": 3})
    write(tmp_path / "in" / "car" / "more" / "0-0.jpg", jpeg(0))
    rows = [("car", path, path.with_suffix(".html")) for path in sorted((tmp_path / "in").rglob("*.jpg"))]
    site.routes["/img"] = lambda request: reply(jpeg(request.parameters["id"]))(request)
    rows += [("car", signed(site, f"/img?id={n}"), signed(site, f"/page?id={n}")) for n in (1, 2)]
    api.import_pictures(workspace, write_table(tmp_path / "list.csv", "category,path,page_url", rows), web=WEB)
    api.dedupe(workspace, write(tmp_path / "reference" / "a.jpg", jpeg(9)).parent)
    (tmp_path / "weights").symlink_to(find_weights(SMALL_BACKBONE, SILENT).folder)
    backbone = shutil.copytree(tmp_path / "weights", tmp_path / "my-backbone")
    api.train(workspace, api.TrainSettings(backbone=str(backbone)))
    api.rerank(workspace, EVERYTHING)
    return workspace


def test_no_export_report_or_classifier_holds_a_path_or_a_credential(private, site, tmp_path):
    for format in ("folder", "csv", "parquet", "webdataset"):
        api.export_clean(private, tmp_path / "out" / format, api.ExportSettings(format=format))
    api.report_html(private, tmp_path / "out" / "report")
    model = shutil.copy(next(private.glob("models/*.safetensors")), tmp_path / "out")
    from pyarrow import parquet

    files = contents(tmp_path / "out")
    files["parquet"] = str(parquet.read_table(next(tmp_path.glob("out/parquet/*.parquet"))).to_pylist()).encode()
    assert [path for path, data in files.items() if b"s3cret" in data or tmp_path.name.encode() in data] == []
    assert {site.url("/img?id=1"), "0-1.jpg"} < {row["origin"] for row in exported(tmp_path / "out" / "folder")}
    assert api.load_classifier(model).categories == ["car"]


@pytest.mark.parametrize("column", ["origin", "path", "sha256", "url"])
def test_a_table_of_verdicts_made_from_an_export_matches(private, tmp_path, column):
    rows = exported(api.export_clean(private, settings=api.ExportSettings(resize=32)).folder)
    verdicts = {row["sha256"]: ("good", "bad")[n % 2] for n, row in enumerate(rows)}
    cells = [("car", row.get(column, row["origin"]), verdicts[row["sha256"]]) for row in rows]
    assert (
        api.import_marks(private, write_table(tmp_path / "v.csv", f"category,{column},verdict", cells)).unmatched == 0
    )
    assert {row["sha256"]: ("bad", "good")[row["kept"]] for row in query(private)} == verdicts
    api.export_marks(private, tmp_path / "marks.csv")
    assert "s3cret" not in (tmp_path / "marks.csv").read_text()


def test_no_message_holds_a_credential(site, tmp_path):
    site.routes["/a.jpg"] = reply(jpeg(1))
    dead = [("car", signed(site, "/gone?id=1")), ("car", "http://me:s3cret/x@127.0.0.1/a.jpg")]
    flags = "--allow-private", "--contact", "me"
    shown = [
        webcars("import", write_table(tmp_path / "dead.csv", "category,url", dead), *flags, cwd=tmp_path, expect=2)
    ]
    table = write_table(tmp_path / "list.csv", "category,url", [*dead, ("car", site.url("/a.jpg"))])
    shown += [webcars("import", table, *flags, *more, cwd=tmp_path) for more in ([], ["--json"])]
    assert all("/gone?id=1" in done.stdout + done.stderr for done in shown)
    assert "s3cret" not in json.dumps([[done.stdout, done.stderr] for done in shown])


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("https://me:p@ss word@h.org:8080/a.jpg", "https://h.org:8080/a.jpg"),
        ("https://h.org/a.jpg?sv=2024&sig=abc&w=300#access_token=x", "https://h.org/a.jpg?w=300"),
        ("https://h.org/a.jpg;jsessionid=1?t=9f8e7d6c5b4a39281706&id=7", "https://h.org/a.jpg?id=7"),
        ("https://h.org/proxy?u=http%3A%2F%2Fme%3Apw%40h.org%2Fa.jpg", "https://h.org/proxy"),
        ("https://h.org/w/index.php?title=File:Citroen_2CV_1975.jpg&curid=12#Licensing", None),
        ("https://h.org/photos/1234@N00/a;b.jpg", None),
        (r"C:\Users\ann\a.jpg", "a.jpg"),
        ("file:///home/ann/a.jpg", "a.jpg"),
    ],
)
def test_a_location_keeps_what_names_the_picture(given, public):
    from webcars_cli.privacy import public_location

    assert public_location(given) == (public or given)


def with_private_metadata(format, seed, orientation=1):
    exif = Image.Exif()
    exif.update({Base.Artist: "Zoë".encode(), Base.Copyright: "CC BY", Base.Orientation: orientation})
    exif[Base.ImageDescription] = "PRIVATE"
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitude: (48.0, 51.0, 0.0), GPS.GPSMapDatum: "PRIVATE"})
    exif.get_ifd(IFD.Exif).update({Base.BodySerialNumber: "PRIVATE", Base.MakerNote: b"PRIVATE"})
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "PRIVATE")
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    data = encode(scene(seed), format, exif=exif, xmp=XMP, comment="PRIVATE", pnginfo=text, progressive=True)
    if format == "JPEG":
        iptc = b"\x1c\x02\x50\0\x03Ann\x1c\x02\x5a\0\x07PRIVATE"
        block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(iptc).to_bytes(4) + iptc
        data = data[:2] + b"\xff\xed" + (len(block) + 2).to_bytes(2) + block + data[2:]
    return data + b"PRIVATE trailer"


def test_locations_and_serials_stay_behind_while_pixels_and_credits_are_exported(workspace, tmp_path):
    files = {format: with_private_metadata(format, format) for format in ("JPEG", "PNG", "WEBP")}
    files |= {"turned": with_private_metadata("JPEG", 1, orientation=6), "bare": jpeg(2)}
    for name, data in files.items():
        write(tmp_path / "in" / "fox" / name, data)
    folder = api.run(
        workspace, tmp_path / "in", None, api.TrainSettings(backbone=SMALL_BACKBONE), EVERYTHING
    ).export.folder
    out = {row["origin"].rpartition("/")[2]: (folder / row["path"]).read_bytes() for row in exported(folder)}
    assert out.pop("bare") == files["bare"]
    for name, data in out.items():
        image = Image.open(io.BytesIO(data))
        assert b"PRIVATE" not in data
        assert not image.getexif().get_ifd(IFD.GPSInfo)
        assert (image.getexif()[Base.Copyright], "Zoë".encode() in data) == ("CC BY", True)
        if name != "turned":
            assert np.array_equal(image, Image.open(io.BytesIO(files[name])))
            assert b"Studio Nord" in image.info["xmp"]
    assert IptcImagePlugin.getiptcinfo(Image.open(io.BytesIO(out["JPEG"]))) == {(2, 80): b"Ann"}


@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.binary(max_size=60), st.binary(max_size=60))
def test_damaged_metadata_never_costs_the_pixels(format, exif, xmp):
    from webcars_cli.imaging.metadata import strip_private_metadata

    data = encode(picture(1), format, exif=b"Exif\0\0II*\0\x08\0\0\0" + exif, xmp=XMP[:150] + xmp)
    assert np.array_equal(
        Image.open(io.BytesIO(strip_private_metadata(data))), Image.open(io.BytesIO(encode(picture(1), format)))
    )
