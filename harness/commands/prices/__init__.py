"""Which rates and cache rules are in use?"""
