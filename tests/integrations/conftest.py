import os
import re
from pathlib import Path

import pytest

# Haystack reads its variable on import, which happens when the tests are collected.
os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
os.environ["LANGSMITH_TRACING"] = os.environ["LANGSMITH_TRACING_V2"] = "false"

PAGE = Path(__file__).parents[2] / "docs" / "integrations.md"


@pytest.fixture(scope="session")
def run_example():
    """Runs the first Python block under a heading of the manual's page, and returns its variables."""

    def execute_block(heading):
        section = PAGE.read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2]
        exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], variables := {})
        return variables

    return execute_block
