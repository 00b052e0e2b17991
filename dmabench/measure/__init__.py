"""Timing: the timer, its samples, what may have disturbed them, and loads to run beside them."""
