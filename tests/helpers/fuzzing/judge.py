"""Has programs judged in a worker process, so that a crash or a hang is one more verdict."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .comparison import Verdict
from .generator import draw
from .shrinking import shrink

HELPERS = Path(__file__).parent.parent
TOOLS = {"oclgrind": "opencl", "asan": "cpu", "compute-sanitizer": "cuda"}
BUGS = ("wrong", "crash", "overrun", "race")
PATIENCE = 300  # seconds for one program
CHATTER = re.compile(r"=+ COMPUTE-SANITIZER\n|\d+ warnings? generated\.\n")


class Judge:
    """One worker on a backend, perhaps under a memory checker or with a planted bug.

    `limits` are those of `draw`.
    """

    def __init__(self, backend, tool="", bug="", threads=False, **limits):
        self.threads = threads
        self.backend, self.tool, self.bug, self.limits = backend, tool, bug, limits
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def _start(self):
        self._folder = tempfile.TemporaryDirectory()
        log = Path(self._folder.name, "tool")
        path = filter(None, [str(HELPERS), str(HELPERS.parents[1]), os.environ.get("PYTHONPATH")])
        settings = {"AF_BACKEND": self.backend, "AF_FUSION": "all", "OPENBLAS_NUM_THREADS": "1"}
        settings["PYTHONPATH"] = os.pathsep.join(path)
        command = [sys.executable, "-m", "fuzzing.worker", self.tool, self.bug]
        if self.tool:
            settings["AF_POOL_BYTES"] = "0"  # or reuse and rounded sizes would hide an overrun
        if self.tool == "oclgrind":
            # Threads that store one value at one place do no harm, so --uniform-writes stays off.
            # Optimising can produce intrinsics that Oclgrind cannot interpret.
            options = ["--data-races", "--build-options", "-cl-opt-disable", "--max-errors", "9"]
            command = [self.tool, *options, "--log", log, *command]
        elif self.tool == "compute-sanitizer":
            options = ["--padding", "256", "--report-api-errors", "no", "--log-file", log]
            command = [self.tool, *options, *command]
        elif self.tool == "asan":
            library = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True)
            settings |= {"CC": "gcc -fsanitize=address", "LD_PRELOAD": library.strip()}
            settings["ASAN_OPTIONS"] = "detect_leaks=0:redzone=256"
        with Path(self._folder.name, "output").open("w") as output:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=os.environ | settings,
                text=True,
                process_group=0,
            )

    def stop(self):
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._folder.cleanup()
            self._process = None

    def _ask(self, request):
        if not self._process:
            self._start()
        process = self._process
        print(json.dumps(request | {"threads": self.threads}), file=process.stdin, flush=True)
        answered, _, _ = select.select([process.stdout], [], [], PATIENCE)
        reply = process.stdout.readline() if answered else ""
        # The checkers report in their logs, and Oclgrind exits with 0 whatever it found.
        logs = sorted(Path(self._folder.name).iterdir())
        printed = CHATTER.sub("", "".join(log.read_text(errors="replace") for log in logs))
        if reply and not printed:
            verdict = Verdict(*json.loads(reply))
            if verdict.failure == "AfError":  # the driver may not have survived
                self.stop()
            return verdict
        self.stop()
        failure = "a report is printed" if reply else "it crashes" if answered else "it hangs"
        return Verdict(failure, printed[:3000])

    def seeds(self, seeds):
        """Judge the programs of a few seeds, and yield each seed with its verdict."""
        if self.backend == "cpu" and not (self.bug or self.threads):
            self._ask({"ahead": list(seeds), "limits": self.limits})
        for seed in seeds:
            yield seed, self._ask({"seed": seed, "limits": self.limits})

    def case(self, source, inputs, donate=False, in_turn=False):
        """Judge the function `program` that a source defines."""
        return self._ask({"case": [source, inputs, donate, in_turn]})

    def shrunk(self, seed, verdict):
        """Return the smallest program found that fails as a seed does."""
        return shrink(
            draw(seed, **self.limits), lambda x: self.case(*x.case()).failure == verdict.failure
        )
