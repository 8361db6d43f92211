"""Compares random programs, op by op, deferred and jitted, with NumPy, and shrinks each failure.

python tests/fuzz.py cpu 0 10000 --processes 4
python tests/fuzz.py cpu 0 500 --loops 3
"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("helpers")))
sys.path.insert(1, str(Path(__file__).parent.parent))

from fuzzing.generator import LARGEST, LINES, draw
from fuzzing.judge import BUGS, TOOLS, Judge

BATCH = 20  # programs whose CPU kernels are compiled together
LINES_PER_LOOP = 20
PROGRAMS_PER_WORKER = 500  # a process keeps every kernel that it has loaded


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("backend", help=f"as in AF_BACKEND, or a checker: {', '.join(TOOLS)}")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="one past the last seed")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start none later")
    parser.add_argument("--largest", type=int, default=LARGEST, help="elements in one array")
    parser.add_argument("--lines", type=int, default=LINES, help="in one program")
    parser.add_argument("--loops", type=int, default=0, choices=range(4), help="nested, at least")
    parser.add_argument("--threads", action="store_true", help="pass each program round 8 threads")
    parser.add_argument("--plant", choices=BUGS, default="", help="a bug that must be found")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as they are")
    options = parser.parse_args()
    if options.lines < LINES_PER_LOOP * options.loops:
        parser.error(f"--lines must allow {LINES_PER_LOOP} for each of --loops")
    return options


def report(judge, seed, verdict, shrinks):
    print(f"seed {seed}: {verdict.failure}", flush=True)
    program = draw(seed, **judge.limits)
    if shrinks:
        program = judge.shrunk(seed, verdict)
        verdict = judge.case(*program.case())
    print(f"{program.as_test(f'seed_{seed}')}\n{verdict.failure}: {verdict.detail}\n", flush=True)


def main():
    options = parse_arguments()
    tool = options.backend if options.backend in TOOLS else ""
    backend, seeds, verdicts = (
        TOOLS.get(tool, options.backend),
        range(options.first, options.end),
        {},
    )
    size = BATCH if backend == "cpu" else 1
    batches = iter([seeds[start : start + size] for start in range(0, len(seeds), size)])
    limits = {"largest": options.largest, "lines": options.lines, "loops": options.loops}
    deadline = time.monotonic() + options.seconds

    def work(_):
        with Judge(backend, tool, options.plant, options.threads, **limits) as judge:
            while time.monotonic() < deadline and (batch := next(batches, None)):
                for seed, verdict in judge.seeds(batch):
                    verdicts[seed] = verdict
                    if verdict.failure:
                        report(judge, seed, verdict, not options.no_shrink)
                if batch.stop % PROGRAMS_PER_WORKER < size:
                    print(f"reached seed {batch.stop}", flush=True)
                    judge.stop()

    with ThreadPoolExecutor(options.processes) as threads:
        try:
            list(threads.map(work, range(options.processes)))
        except KeyboardInterrupt:
            deadline = 0
    failed = sorted(seed for seed, verdict in verdicts.items() if verdict.failure)
    counts = Counter(x.sharp == x.elements for x in verdicts.values() if not x.failure)
    sharp, elements = (sum(getattr(x, n) for x in verdicts.values()) for n in ("sharp", "elements"))
    print(
        f"{options.backend}: {len(verdicts)} programs from seed {options.first}, {len(failed)} "
        f"failed {failed}. Of the others' {elements:,} result elements, {sharp:,} had a sharp "
        f"bound; in {counts[True]} programs all had."
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
