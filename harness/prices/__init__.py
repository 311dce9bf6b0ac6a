"""The price book, the price of one usage, and totals over attempts."""
