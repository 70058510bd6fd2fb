import subprocess
import sys

SCRIPT = """
import gc, importlib.util, time
from reader.utils import memory
memory._STARTUP_SECONDS = 0.2
memory.defer_garbage_collection()
print(gc.isenabled())
if importlib.util.find_spec("triton"):
    import triton
time.sleep(1)
print(gc.isenabled())
"""


def test_garbage_collection_resumes_and_the_exit_is_silent():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["False", "True"]
    assert "leaked" not in result.stderr
