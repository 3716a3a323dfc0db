"""The tools that users chain today, called as their own docs show."""

import contextlib
import io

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


def imagededup_copies(folder):
    from imagededup.methods import PHash

    return PHash(verbose=False).find_duplicates(image_dir=folder, recursive=True)


@torch.inference_mode()
def transformers_loop(model, processor, paths):
    for start in range(0, len(paths), 32):
        pictures = [Image.open(path).convert("RGB") for path in paths[start : start + 32]]
        model(**processor(images=pictures, return_tensors="pt").to(model.device)).pooler_output.cpu()
