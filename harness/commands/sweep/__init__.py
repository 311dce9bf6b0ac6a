"""Where does the cheapest design change?"""
