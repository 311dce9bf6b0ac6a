"""What did my bot spend?"""
