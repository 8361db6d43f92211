"""The example server answers on every backend at once."""

import http.client
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.special import softmax
from support import ROOT

import afarray as af


def test_each_request_is_computed_by_the_backend_that_it_names():
    def post(path, numbers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", f"/{path}", json.dumps(numbers))
        with connection.getresponse() as response:
            return response.status, json.load(response)

    command = sys.executable, ROOT / "examples/server.py"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    kinds = [*af.get_available_backends()] * 6
    inputs = [[n, 1, 2] for n in range(len(kinds))]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().split()[0].rpartition(":")[2])
            assert [post("metal", [1])[0], post("cpu", "x")[0]] == [404, 400]
            with ThreadPoolExecutor(4) as clients:
                replies = list(clients.map(post, kinds, inputs))
        finally:
            server.kill()
    for kind, numbers, (status, reply) in zip(kinds, inputs, replies, strict=True):
        assert (status, reply["device"]) == (200, f"{kind}:0")
        np.testing.assert_allclose(reply["softmax"], softmax(numbers), 1e-5)
