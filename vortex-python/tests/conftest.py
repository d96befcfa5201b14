import os
import signal
import sys

import pyarrow as pa
import pytest

import vtx

# Whatever a test sets or forgets, it never has the profiles of whoever runs it, nor asks their machine for its role.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

# Any Spark that a test or an example starts has no web page, and listens only on this machine.
os.environ |= {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
    "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 pyspark-shell",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.vortex"


@pytest.fixture
def opened(path):
    """Writes these columns, and opens the file."""

    def write(**columns):
        vtx.write(pa.table(columns), path)
        return vtx.open(path)

    return write


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the tests that press it, and the programs that they start.
    signal.signal(signal.SIGINT, signal.default_int_handler)
