"""Cache models, the guard, prefix diagnosis and the threshold search."""
