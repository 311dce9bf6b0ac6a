"""What a log's calls cost: each priced once, summed, and chained into conversations."""
