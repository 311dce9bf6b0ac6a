"""Does this change break caching, or raise the bill?"""
