# The default: a payments service gains refunds and webhooks, in about 50 KB.
diff: cases/payments-refunds/change.diff
