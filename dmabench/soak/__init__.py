"""The soak: random checked cases repeated under load, with the device's sensors watched."""
