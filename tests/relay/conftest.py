from contextlib import contextmanager

import pytest

from harness.prices.providers import providers
from tests.relay.forwarded import FORMS, forwarding
from tests.standins import StandIn


@pytest.fixture
def relayed(monkeypatch):
    @contextmanager
    def start(form, cap="100", **options):
        with StandIn(FORMS[form], strict=False, **options) as server:
            monkeypatch.setenv(providers()[server.provider].key_variable, server.key)
            with forwarding(server.url, cap) as run:
                yield server, run

    return start
