"""A small HTTP server with a pool of worker threads for each backend.

    python examples/server.py 8000
    curl -d '[[1, 2, 3], [0, 0, 0]]' http://127.0.0.1:8000/cpu

The path names a backend, and the answer is the softmax of the posted numbers.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import afarray as af
import afarray.numpy as xp

softmax = af.jit(af.nn.softmax)  # one function serves all threads, and compiles once per device
pools = {
    f"/{backend}": ThreadPoolExecutor(2, initializer=af.set_backend, initargs=(backend,))
    for backend in af.get_available_backends()
}


def answer(numbers: list) -> dict:
    """Run on a worker, whose backend makes the array and computes."""
    result = softmax(xp.asarray(numbers, xp.float32))
    return {"device": str(result.device), "softmax": result.tolist()}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            numbers = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path not in pools:
                return self.reply(HTTPStatus.NOT_FOUND, {"error": f"post to one of {[*pools]}"})
            result = pools[self.path].submit(answer, numbers).result()
        except (TypeError, ValueError) as error:
            return self.reply(HTTPStatus.BAD_REQUEST, {"error": str(error)})
        self.reply(HTTPStatus.OK, result)

    def reply(self, status: HTTPStatus, content: dict) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 0  # 0 is any free one
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", *pools, flush=True)
        server.serve_forever()
