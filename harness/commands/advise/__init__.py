"""What should I change, and what will it save?"""
