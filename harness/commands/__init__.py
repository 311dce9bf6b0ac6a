"""One folder for each command, or one file for a small one. No command imports another."""
