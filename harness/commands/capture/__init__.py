"""`capture`: what does my bot send?"""
