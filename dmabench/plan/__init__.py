"""Pure functions from a pattern to driver calls, a kernel launch or a pass on the CPU."""
