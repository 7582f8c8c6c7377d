"""Checks of a user's arguments that many calls need."""

import numbers

from algebra.errors import InputError, brief


def whole_number(name: str, number: object, least: int) -> int:
    """The argument as an int. Anything but a whole number of at least `least` is refused by the argument's name.

    Args:
        name: What the error calls the argument.
        number: What the user gave.
        least: The smallest value that is allowed.

    >>> whole_number("seed", -1, 0)
    Traceback (most recent call last):
    algebra.errors.InputError: seed must be a whole number of at least 0, not -1
    """
    if not isinstance(number, numbers.Integral) or isinstance(number, bool) or int(number) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {brief(number)}")
    return int(number)
