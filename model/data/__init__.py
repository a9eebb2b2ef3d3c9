"""From series as they were sent to the window that one forecast reads."""
