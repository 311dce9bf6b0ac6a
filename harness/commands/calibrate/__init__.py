"""From what size does this endpoint cache?"""
