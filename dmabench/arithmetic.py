"""Whole-number arithmetic on sizes."""


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def floor_power_of_two(number: int) -> int:
    """The largest power of two that does not exceed the number, or 1."""
    return 1 << max(number.bit_length() - 1, 0)
