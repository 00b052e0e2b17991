"""What can be learnt about the machine: loaded libraries, sensors, and the driver's activity."""
