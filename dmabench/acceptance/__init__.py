"""What `accept` is made of: its steps, their processes, and what their results come to."""
