"""Lets the harness's own assertions explain themselves, as those of the tests do."""

import pytest

pytest.register_assert_rewrite("bare", "harness")
