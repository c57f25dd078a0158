"""Tests that need an optional extra or program: a user may lack it, CI may not.

CI's second run, on the lowest versions, names those that it lacks in `TESTS_WITHOUT`.
"""

import importlib
import os
import shutil

import pytest


def _missing(what):
    if os.environ.get("CI") and what not in os.environ.get("TESTS_WITHOUT", "").split(","):
        pytest.fail(f"{what} must be installed in CI", pytrace=False)
    pytest.skip(f"{what} is not installed", allow_module_level=True)


def need(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        return _missing(module)


def need_program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or _missing(names[0])
