"""Speed and memory, beside the peers, in one run. `make bench` runs it."""
