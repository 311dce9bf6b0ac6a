"""What does one review cost in each design? `report` shows an old run again."""
