"""The tools that users chain today, called as their own docs show."""

import contextlib
import io
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict


def cleanlab_issues(embeddings, labels):
    from cleanlab import Datalab

    classifier = LogisticRegression(C=10, max_iter=1000)
    probabilities = cross_val_predict(classifier, embeddings, labels, method="predict_proba")
    lab = Datalab({"label": labels}, "classification", "label", verbosity=0)
    with contextlib.redirect_stdout(io.StringIO()):
        lab.find_issues(pred_probs=probabilities, features=embeddings, issue_types={"label": {}, "outlier": {}})
    return lab.get_issues()


def chain(weights, folder, out, dtype):
    """imagededup, a plain transformers loop, cleanlab, and a copy of what is left."""
    from imagededup.methods import PHash
    from transformers import AutoImageProcessor, SiglipVisionModel

    copies = set(
        PHash(verbose=False).find_duplicates_to_remove(
            encoding_map=PHash(verbose=False).encode_images(folder, recursive=True)
        )
    )
    paths = [path for path in sorted(folder.glob("*/*")) if str(path.relative_to(folder)) not in copies]
    model, processor = (
        SiglipVisionModel.from_pretrained(weights, dtype=dtype),
        AutoImageProcessor.from_pretrained(weights),
    )
    embeddings = []
    with torch.inference_mode():
        for start in range(0, len(paths), 32):
            pictures = [Image.open(path).convert("RGB") for path in paths[start : start + 32]]
            embeddings.append(model(**processor(images=pictures, return_tensors="pt").to(dtype)).pooler_output.float())
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    issues = cleanlab_issues(torch.nn.functional.normalize(torch.cat(embeddings)).numpy(), labels)
    for path, dropped in zip(paths, issues.is_label_issue | issues.is_outlier_issue, strict=True):
        if not dropped:
            (out / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, out / path.parent.name)


if __name__ == "__main__":
    chain(*map(Path, sys.argv[1:4]), getattr(torch, sys.argv[4]))
