"""`torchrun` across two hosts: network namespaces, joined by a cable and to nothing else, each with its own cache."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from fetch_weights import SMALL_BACKBONE
from helpers import SUBJECT_NAMES

import webcars_cli as api


@pytest.fixture
def hosts():
    names = [f"webcars-{os.getpid()}-{number}" for number in range(2)]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("network namespaces need iproute2 and root")
    try:
        commands = [f"netns add {names[1]}", f"link add cable netns {names[0]} type veth peer cable netns {names[1]}"]
        for number, name in enumerate(names, 1):
            commands += [
                f"-n {name} {words}"
                for words in (f"addr add 192.0.2.{number}/24 dev cable", "link set cable up", "link set lo up")
            ]
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_two_hosts_share_the_work_and_nothing_is_embedded_twice(hosts, cleaned, judged, tmp_path):
    flags = f"--backbone {SMALL_BACKBONE} --finetune --image-size 64 --step-groups 4 --epochs 3 --device cpu --json"

    def start(rank):
        launch = f"-m torch.distributed.run --nnodes=2 --node-rank={rank} --master-addr=192.0.2.1 -m webcars_cli train"
        command = [
            "ip",
            "netns",
            "exec",
            hosts[rank],
            sys.executable,
            *launch.split(),
            *flags.split(),
            "--workspace",
            cleaned,
        ]
        env = {"GLOO_SOCKET_IFNAME": "cable", "WEBCARS_CACHE": str(tmp_path / f"cache-{rank}"), "OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            command, env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    with start(0) as first, start(1) as second:
        try:
            (printed, log), (_, other_log) = (process.communicate(timeout=300) for process in (first, second))
        finally:
            first.terminate(), second.terminate()
    assert (first.returncode, second.returncode, json.loads(printed or "{}").get("embedded")) == (0, 0, 36), (
        log + other_log
    )
    assert [
        sum(len(np.load(keys)) for keys in tmp_path.glob(f"cache-{rank}/features/*/*.keys")) for rank in (0, 1)
    ] == [36, 18]
    assert log.count("Embedding: 18 of 18") == 1
    assert (
        api.predict(cleaned, judged.parent / "house" / "0-1.jpg").pictures[0].top[0].category == SUBJECT_NAMES["house"]
    )
