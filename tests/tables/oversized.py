"""Run as a program: reads each named file under caps on memory and time, and prints the refusal."""

import json
import os
import resource
import sys

import clevercsv  # noqa: F401
import pandas as pd

from cbr_xai.errors import InputError
from cbr_xai.images.sources import as_pixels
from cbr_xai.policy.policy import Policy
from cbr_xai.tables.rows import read_rows
from cbr_xai.tables.schema import Schema

SPARE_BYTES, SECONDS = 400 << 20, 8


def refusal(name):
    try:
        if name.endswith(".toml"):
            Policy.from_toml(name)
        elif name.endswith(".png"):
            as_pixels(name, name)
        else:
            rows = read_rows(name, Schema.from_frame(pd.DataFrame({"a": [1], "b": [2]})), None)
            return next(str(row.error) for row in rows if row.error)
    except InputError as error:
        return str(error)


for name in sys.argv[1:]:
    if not os.fork():
        with open("/proc/self/statm") as sizes:  # noqa: PTH123
            used = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            print(json.dumps([name, refusal(name)]), flush=True)
        except BaseException as error:
            print(json.dumps([name, repr(error)]), flush=True)
        os._exit(0)
    os.wait()
