"""Trains small models alike, one for each positional scheme, and plots what the engine measures."""
