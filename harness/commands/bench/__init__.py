"""What does the cheaper design miss?"""
