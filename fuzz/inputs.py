"""From the fuzzer's bytes to inputs that are nearly well formed."""

ODD = [None, True, -1, 10**30, 1e999, "", "x", [], [[]], {}, {"fraction": [1, 0]}, {"fraction": ["1e999999999"]}]


def text_of(data, pieces):
    """A byte is one of the pieces, or else a character."""
    return "".join(pieces[byte % len(pieces)] if byte > 127 else chr(byte) for byte in data)


def places(value):
    """Each list or object in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])
