"""Every GPU test and figure, in one run of under ten minutes. It needs no network, given a cached ResNet-18.

    python tests/benchmarks/gpu.py PHOTOS [--out gpu.md] [--pictures 10000] [--backbone FOLDER_OR_CACHED_NAME]

Each part runs in a process of its own, with its own time limit, and what it finds is written to `--out` at once. So
one that fails or hangs costs no other. Speed is measured from JPEG files, with random weights, beside plain PyTorch
loops. The device's verdicts are compared with the CPU's using `--backbone`.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import timm
import torch
import transformers
from tools import make_photos, parser, print_header, print_row
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

# isort: split
from fetch_weights import SMALL_BACKBONE
from helpers import query

import webcars_cli as api
from webcars_cli.model.batches import Batches
from webcars_cli.parallel import CORES


class Stopwatch(api.Progress):
    """Each task's rate after its first fifth, which holds start-up; the plain loops are timed likewise."""

    def __init__(self, device):
        self.device, self.rates, self.seconds = device, {}, {}

    def now(self):
        if self.device != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter()

    @contextmanager
    def task(self, title, total, unit="pictures"):
        done, began, warm = 0, self.now(), None

        def advance(count):
            nonlocal done, warm
            done += count
            if warm is None and done >= total / 5:
                warm = done, self.now()

        yield advance
        self.seconds[title] = self.now() - began
        if warm:
            self.rates[title] = (done - warm[0]) / (self.now() - warm[1])


def plain_loop(folder, transform, step, device, *, autocast, batch):
    """Pictures a second."""
    pictures, watch = datasets.ImageFolder(folder, transform), Stopwatch(device)
    loader = DataLoader(pictures, batch, shuffle=True, num_workers=CORES, pin_memory=device != "cpu")
    with watch.task("loop", len(pictures)) as advance:
        for images, labels in loader:
            mixed = torch.autocast(torch.device(device).type, torch.bfloat16, enabled=autocast)
            step(images.to(device, non_blocking=True), labels.to(device, non_blocking=True), mixed)
            advance(len(labels))
    return watch.rates["loop"]


def embedding(work, device):
    model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig()).eval()
    model.save_pretrained(work / "siglip")
    transformers.SiglipImageProcessor().save_pretrained(work / "siglip")
    watch = Stopwatch(device)
    api.train(work / "workspace", api.TrainSettings(backbone=str(work / "siglip"), device=device), progress=watch)

    @torch.inference_mode()
    def step(images, _, mixed):
        with mixed:
            model(pixel_values=images).pooler_output.float().cpu()

    model.to(device)
    transform = transforms.Compose(
        [transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]
    )
    plain = [
        plain_loop(work / "pictures", transform, step, device, autocast=on, batch=batch_for(work, 128))
        for on in (False, True)
    ]
    return watch.rates["Embedding"], *plain


def paper_training(work, device):
    timm.models._hub.save_for_hf(timm.create_model("vgg16"), work / "vgg16", safe_serialization=True)
    batch, watch = batch_for(work, 64), Stopwatch(device)
    settings = api.TrainSettings.from_preset(
        "paper", backbone=str(work / "vgg16"), device=device, epochs=1, passes=1, step_groups=batch // 2
    )
    result = api.train(work / "workspace", settings, progress=watch)
    groups = settings.step_groups + result.regulariser * Batches.negative_groups(settings)
    print(f"(Sizing the pictures, once, took {watch.seconds['Sizing']:.1f} s.)")

    model = nn.Sequential(models.vgg16().features, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 20)).to(device)
    optimiser = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9, nesterov=True)

    def step(images, labels, mixed):
        with mixed:
            loss = nn.functional.cross_entropy(model(images), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    crops = transforms.Resize((256, 256)), transforms.RandomCrop(224), transforms.RandomHorizontalFlip()
    transform = transforms.Compose([*crops, transforms.ToTensor(), transforms.Normalize(0.45, 0.225)])
    plain = [plain_loop(work / "pictures", transform, step, device, autocast=on, batch=batch) for on in (False, True)]
    return watch.rates["Fine-tuning"] * groups * settings.group_size, *plain


def batch_for(work, usual):
    return min(usual, max(2, len(query(work / "workspace")) // 10))


def agreement(work, device, backbone):
    verdicts = []
    for where in (device, "cpu"):
        api.train(work / "few", api.TrainSettings(backbone=backbone, device=where))
        api.rerank(work / "few")
        verdicts.append([row["belongs"] for row in query(work / "few")])
    same = sum(one == other for one, other in zip(*verdicts, strict=True))
    print(f"{device} and the CPU agree on {same:,} of {len(verdicts[0]):,} verdicts; {sum(verdicts[1]):,} belong.")


def student(work, device, backbone):
    api.train(work / "few", api.TrainSettings(backbone=backbone, device=device))
    api.rerank(work / "few")
    watch, settings = Stopwatch(device), api.StudentSettings(epochs=2)
    result = api.export_model(work / "few", student=backbone, settings=settings, device=device, progress=watch)
    rate = watch.rates["Fine-tuning"] * api.TrainSettings.step_groups
    print(f"A student learnt from {rate:,.0f} pictures a second, and was exported in {result.bytes / 1e6:.0f} MB.")


def pictures(given):
    work, device = given.work, torch.device(given.device)
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device, f"{CORES} cores", torch.__version__)
    make_photos(given.photos, work / "pictures", given.pictures, collage=True)
    make_photos(given.photos, work / "some", given.pictures // 10, collage=True)
    api.import_pictures(work / "workspace", work / "pictures")
    api.import_pictures(work / "few", given.agree_on or work / "some")
    api.dedupe(work / "workspace")


def rates(title, ours, plain, with_autocast):
    print_header("Pictures a second", "webcars", "A plain loop", "With autocast", "Times the plain loop")
    print_row(title, *(f"{rate:,.1f}" for rate in (ours, plain, with_autocast, ours / plain)))


def gpu_tests(_):
    tests = Path(__file__).parents[1]
    files = [
        file for file in tests.rglob("test_*.py") if "mark.gpu" in file.read_text()
    ]  # the rest need more libraries
    sys.exit(subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu", "--tb=short", *files]).returncode)


PARTS = {  # each with its limit in seconds. Time that one leaves goes to the next.
    "pictures": (pictures, 70),
    "tests": (gpu_tests, 110),
    "embedding": (lambda given: rates("Embedding, SigLIP B/16", *embedding(given.work, given.device)), 120),
    "fine-tuning": (lambda given: rates("`--preset paper`", *paper_training(given.work, given.device)), 140),
    "verdicts": (lambda given: agreement(given.work, given.device, given.backbone), 70),
    "student": (lambda given: student(given.work, given.device, given.backbone), 60),
}


def run_part(name, work, seconds):
    """Return what the part printed, and whether it ended well."""
    command = [sys.executable, __file__, *sys.argv[1:], "--part", name, "--work", work]
    env = os.environ | {"WEBCARS_CACHE": f"{work}/cache", "HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        ending = {0: "", None: f"**Stopped after {seconds:.0f} s.**\n"}.get(process.poll(), "**Failed.**\n")
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return log.read()[-6000:] + ending, not ending


def main():
    options = parser(__doc__)
    options.add_argument("photos", type=Path, help="a few dozen are enough")
    options.add_argument("--out", type=Path, default=Path("gpu.md"))
    options.add_argument("--pictures", type=int, default=10_000)
    options.add_argument("--backbone", default=SMALL_BACKBONE)
    options.add_argument("--agree-on", type=Path, help="pictures to import for the comparison, if not made-up ones")
    options.add_argument("--device", default="cuda")
    options.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    options.add_argument("--work", type=Path, help=argparse.SUPPRESS)
    given = options.parse_args()
    if given.part:
        return PARTS[given.part][0](given)
    deadline, all_well = time.monotonic(), True
    with tempfile.TemporaryDirectory() as work, given.out.open("w") as out:
        for name, (_, seconds) in PARTS.items():
            started, deadline = time.monotonic(), deadline + seconds
            printed, ended_well = run_part(name, work, deadline - started)
            all_well &= ended_well
            for file in (out, sys.stdout):
                print(
                    f"## {name.capitalize()} ({time.monotonic() - started:.0f} s)\n\n{printed}", file=file, flush=True
                )
    return int(not all_well)


if __name__ == "__main__":
    sys.exit(main())
