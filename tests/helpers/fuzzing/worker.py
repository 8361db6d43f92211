"""The process that judges programs: a request on each line of its input, a verdict in reply."""

import faulthandler
import functools
import json
import os
import re
import sys
import warnings

import verifying
from support import one_at_a_time

import afarray as af
from afarray.ops.elementwise import ELEMENTWISE
from afarray.runtime import pending

from .batching import compile_ahead
from .comparison import Verdict, compare
from .generator import draw
from .programs import Input

pending._SECONDS_PER_COMPILE = 0  # so that deferred calls fuse the first time


def plant(bug, driver):
    """Break afarray on purpose, to show that the break is found."""
    build = driver.build
    if bug == "wrong":
        ELEMENTWISE["absolute"].code |= dict.fromkeys("if", "a")
    elif bug == "crash":
        ELEMENTWISE["absolute"].code |= dict.fromkeys("if", "(__builtin_trap(), a)")
    elif bug == "overrun":
        driver.build = lambda source: build(source.replace("out0[", "out0[1 + "))
    elif bug == "race":
        driver.build = lambda source: build(re.sub(r"out0\[[^]]*]", "out0[0]", source))


@functools.lru_cache(64)
def case_of(seed, **limits):
    return draw(seed, **limits).case()


def serve(tool, bug):
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if tool == "asan":
        del os.environ["LD_PRELOAD"]  # or the C compiler would run under it too
    else:
        faulthandler.enable()
    driver = af.devices()[af.get_device()]._driver
    if tool == "oclgrind":  # its compiler crashes if two threads are in it
        driver.build = one_at_a_time(driver.build)
    verifying.install()
    plant(bug, driver)
    warnings.simplefilter("error")
    for line in sys.stdin:
        request = json.loads(line)
        if "ahead" in request:
            compile_ahead(driver, [case_of(seed, **request["limits"]) for seed in request["ahead"]])
            verdict = Verdict()
        elif "seed" in request:
            verdict = compare(*case_of(request["seed"], **request["limits"]), request["threads"])
        else:
            source, inputs, *options = request["case"]
            verdict = compare(
                source, [Input(tuple(x[0]), *x[1:]) for x in inputs], *options, request["threads"]
            )
        print(json.dumps(verdict), file=replies, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
