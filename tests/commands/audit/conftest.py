import pytest

from tests.support import TEST_BOOK, jsonl, write


@pytest.fixture
def audit(cli):
    def run(rows, *flags):
        return cli("audit", jsonl("log.jsonl", rows), "--prices", write("book.yaml", TEST_BOOK), *flags)

    return run
