"""Kernels run under a limit on memory, and a limit that does bite is named."""

import subprocess
import sys
from pathlib import Path

from support.native import Modes

HAZARDS = Path(__file__).parent / "kernels" / "hazards.cpp"
START = f"""
import resource
import numpy as np
from strideproof import InputError, native

def limit(name, more_gib, field):
    status = open("/proc/self/status").read()
    used = int(status.partition(field)[2].split()[0]) << 10
    resource.setrlimit(name, (used + int(more_gib * 2**30), resource.getrlimit(name)[1]))

def launch(y, key=0, cores=1):
    try:
        x = np.arange(4, dtype=np.int32)
        native.Kernel({str(HAZARDS)!r}).launch(x, y(), 4, key=key, cores=cores, collisions="any")
        print("ran")
    except (NotImplementedError, InputError) as error:
        print(error)
"""


def printed(code):
    Modes(HAZARDS)  # built here, under no limit
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_limit_on_data_stops_only_what_is_too_large_for_it():
    small, large, sparse, scratch, checks, refined, again = printed(f"""
limit(resource.RLIMIT_DATA, 1, "VmData:")
launch(lambda: np.zeros(4, np.int32), cores=1024)
launch(lambda: np.zeros(2**24, np.int32))
launch(lambda: native.sparse(2**30, np.int32))
launch(lambda: native.workspace(2**31))
launch(lambda: native.workspace(2**29))
launch(lambda: np.zeros(2**24, np.int32), key={Modes(HAZARDS).keys["Neighbours"]})
launch(lambda: np.zeros(2**24, np.int32))
""")
    assert small == large == again == "ran"
    for message in (sparse, scratch, checks, refined):
        assert "`ulimit -d` is 1," in message and "ulimit -v" not in message


def test_a_limit_on_address_space_is_named_beside_one_on_data():
    (message,) = printed("""
limit(resource.RLIMIT_DATA, 4, "VmData:")
limit(resource.RLIMIT_AS, 8, "VmSize:")
launch(lambda: np.zeros(4, np.int32))
""")
    assert "`ulimit -v` is" in message and "ulimit -d" not in message
