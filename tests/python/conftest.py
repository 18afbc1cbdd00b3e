import json
import os

import pytest
from support import RANDOM, REFERENCE_FILE

import sextant


@pytest.fixture(scope="session")
def model():
    return sextant.Model(RANDOM)


@pytest.fixture(scope="session")
def reference():
    return json.loads(REFERENCE_FILE.read_text())


@pytest.fixture(scope="session")
def from_hub():
    """Calls a function that needs the hub. If that fails, the test is skipped, unless SEXTANT_REQUIRE_HUB is set."""

    def call(function, *arguments, **options):
        try:
            return function(*arguments, **options)
        except OSError as error:
            if "SEXTANT_REQUIRE_HUB" in os.environ:
                raise
            pytest.skip(str(error))

    return call
