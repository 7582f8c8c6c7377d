"""Values as they appear in a verdict."""

import reprlib

from algebra.laws.values.copies import attributes, is_instance_of_class


class _Short(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = self.maxlong = 120
        self.maxtuple = self.maxlist = self.maxset = self.maxfrozenset = self.maxdict = 12

    def repr_instance(self, x: object, level: int) -> str:
        """An object without a `__repr__` shows its attributes, where Python would show its address."""
        if type(x).__repr__ is not object.__repr__ or not is_instance_of_class(x) or level <= 0:
            return super().repr_instance(x, level)
        parts = (f"{name}={self.repr1(part, level - 1)}" for name, part in attributes(x).items())
        return f"{type(x).__name__}({', '.join(parts)})"


_short = _Short()


def show(value: object) -> str:
    """A value on one line, cut short if it is long."""
    try:
        text = _short.repr(value)
    except ValueError:  # Python refuses to print a number of thousands of digits
        return "a value too long to print"
    return " ".join(text.split()) if "\n" in text else text
