import contextlib

import pytest

from tests.real.install import PACKAGES, is_installed
from tests.real.namespace import NoNamespace, loopback_only
from tests.real.rig import Rig


def pytest_collection_modifyitems(items):
    """The slowest file starts first, so that the others run beside it."""
    items.sort(key=lambda item: item.path.name != "test_llama.py")


@pytest.fixture
def rig(tmp_path_factory):
    """The whole test runs in a network namespace of its own, with the servers that it starts."""
    with contextlib.ExitStack() as cleanup:
        try:
            namespace = cleanup.enter_context(loopback_only())
        except NoNamespace as reason:
            pytest.skip(f"real bots run only in a network namespace, and none can be made: {reason}")
        if missing := [bot for bot in PACKAGES if not is_installed(bot)]:
            pytest.fail(f"{', '.join(missing)}: not installed. Run: python -m tests.real.install")
        yield Rig(tmp_path_factory.mktemp("rig"), namespace, cleanup)
