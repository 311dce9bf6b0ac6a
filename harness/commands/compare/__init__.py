"""What would a cheaper variant of my own bot lose?"""
