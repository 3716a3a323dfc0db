import json
import shutil

import pytest
from helpers import SUBJECT_NAMES, draw_folders, encode, scene, webcars, write
from PIL import Image

from webcars_cli import load_classifier, predict
from webcars_cli.errors import InputError


def test_files_and_folders_get_their_categories_or_none_of_these(judged, tmp_path):
    new = draw_folders(tmp_path / "new", {"car": 2, "house": 2}, seed=5)
    write(new / "car" / "0-broken.jpg", b"junk")
    other = write(tmp_path / "other.png", encode(scene(1), "PNG"))
    done = webcars("predict", new, other, "--top", 2, "--json", "--workspace", judged, cwd=tmp_path)
    found = json.loads(done.stdout)["pictures"]
    car, house = SUBJECT_NAMES["car"], SUBJECT_NAMES["house"]
    assert [(row["category"], len(row["top"]), row["error"]) for row in found] == [
        *((None, 0, "not-a-picture"), *[(car, 2, None)] * 2, *[(house, 2, None)] * 2, (None, 2, None))
    ]
    with pytest.raises(InputError, match="no picture at"):
        predict(judged, tmp_path / "missing.jpg")


def test_the_model_file_alone_classifies_paths_bytes_and_images(judged, tmp_path):
    (path,) = (draw_folders(tmp_path, {"tree": 1}, seed=5) / "tree").iterdir()
    classifier = load_classifier(shutil.copy(next(judged.glob("models/*.safetensors")), tmp_path))
    for given in (path, str(path), path.read_bytes(), Image.open(path)):
        prediction = classifier.predict(given)
        assert prediction.category == prediction.top[0].category == SUBJECT_NAMES["tree"]
        assert sum(guess.probability for guess in prediction.top) == pytest.approx(1)
