"""Pure readers and writers of diffs, usage objects, request bodies and ledger records."""
