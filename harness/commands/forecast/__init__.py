"""What will my repository cost a month?"""
