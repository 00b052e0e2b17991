"""Timing: the timer, how many samples to take, and what may have disturbed them."""
