import pytest

from tests.commands.audit.test_audit import BOOK
from tests.support import TEST_BOOK, jsonl, write


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


@pytest.fixture
def read(cli):
    return lambda rows, *flags: cli("audit", jsonl("log.jsonl", rows), *BOOK, *flags).json
