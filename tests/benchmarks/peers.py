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


def cleanlab_issues(embeddings, labels, kinds=("label", "outlier")):
    from cleanlab import Datalab

    classifier = LogisticRegression(C=10, max_iter=1000)
    probabilities = cross_val_predict(classifier, embeddings, labels, method="predict_proba")
    lab = Datalab({"label": labels}, "classification", "label", verbosity=0)
    with contextlib.redirect_stdout(io.StringIO()):
        lab.find_issues(pred_probs=probabilities, features=embeddings, issue_types={kind: {} for kind in kinds})
    return lab.get_issues()


def cleanlab_verdicts(embeddings, labels):
    """Its label scores, and which pictures it keeps."""
    issues = cleanlab_issues(embeddings, labels)
    return issues.label_score.to_numpy(), ~(issues.is_label_issue | issues.is_outlier_issue).to_numpy()


def wrong_after(belongs, verdicts, asked):
    """The per cent of wrong verdicts, once those asked about are put right. An unsure verdict is NaN."""
    wrong = belongs != verdicts
    wrong[asked] = False
    return 100 * wrong[~np.isnan(verdicts)].mean()


def cleanlab_with_answers(embeddings, labels, verdicts, counts):
    """Its user checks the lowest label scores, as its docs advise. It learns nothing from that."""
    scores, belongs = cleanlab_verdicts(embeddings, labels)
    return [wrong_after(belongs, verdicts, np.argsort(scores)[:count]) for count in counts]


def uncertainty_sampling(embeddings, labels, verdicts, counts, batch, seed):
    """Logistic regression on each embedding less its category's mean. It asks at random until it has both verdicts."""
    means = np.stack([embeddings[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    features = (embeddings - means[labels]) / (embeddings - means[labels]).std() / embeddings.shape[1] ** 0.5
    doubts, belongs = np.random.default_rng(seed).random(len(labels)), np.ones(len(labels))
    asked, found = np.arange(0), []
    while len(asked) < counts[-1]:
        doubts[asked] = np.inf
        asked = np.r_[asked, np.argsort(doubts)[:batch]]
        if len(set(verdicts[sure := asked[~np.isnan(verdicts[asked])]])) == 2:
            odds = LogisticRegression(C=10).fit(features[sure], verdicts[sure]).decision_function(features)
            doubts, belongs = np.abs(odds), odds > 0
        found += [wrong_after(belongs, verdicts, asked)] * (len(asked) in counts)
    return found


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
