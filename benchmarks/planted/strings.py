"""Codecs and normal forms of text."""

import itertools
import re

from benchmarks.planted.registry import planted


@planted("round trip", str, "&lt;")
def entities_in_the_wrong_order(faulty):
    def escape(text):
        return text.replace("&", "&amp;").replace("<", "&lt;")

    def unescape(text):
        if faulty:
            return text.replace("&amp;", "&").replace("&lt;", "<")
        return text.replace("&lt;", "<").replace("&amp;", "&")

    return escape, unescape


@planted("round trip", str, "\\n")
def backslash_before_an_n(faulty):
    def escape(text):
        return text.replace("\\", "\\\\").replace("\n", "\\n")

    def unescape(text):
        if faulty:
            return text.replace("\\n", "\n").replace("\\\\", "\\")
        return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)

    return escape, unescape


@planted("round trip", str, "a" * 10)
def runs_of_ten(faulty):
    def encode(text):
        longest = 10 if faulty else 9
        runs = [(letter, len(list(run))) for letter, run in itertools.groupby(text)]
        return "".join(f"{min(longest, n - done)}{letter}" for letter, n in runs for done in range(0, n, longest))

    return encode, lambda code: "".join(letter * int(n) for n, letter in zip(code[::2], code[1::2], strict=True))


@planted("normalising", str, "a///b")
def repeated_slashes(faulty):
    return lambda path: path.replace("//", "/") if faulty else re.sub("/+", "/", path)


@planted("round trip", list[str], [""])
def one_empty_field(faulty):
    def join(fields):
        quoted = [field.replace("%", "%25").replace(",", "%2C") for field in fields]
        return ",".join(quoted) if faulty else "".join(field + "," for field in quoted)

    def split(line):
        quoted = (line.split(",") if line else []) if faulty else line.split(",")[:-1]
        return [field.replace("%2C", ",").replace("%25", "%") for field in quoted]

    return join, split


@planted("normalising", str, "www.www.a")
def host_prefix(faulty):
    def bare(host):
        while host.startswith("www."):
            host = host[4:]
            if faulty:
                break
        return host

    return bare


@planted("associative", str, "a/", "b", "/c")
def joined_paths(faulty):
    def join(a, b):
        if faulty and a.endswith("/") and b.startswith("/"):
            return a + b[1:]
        return b if b.startswith("/") else a + b

    return join


@planted("round trip", tuple[str, str], ("a", "b=c"))
def value_with_an_equals_sign(faulty):
    def write(pair):
        return pair[0].encode("utf-8", "surrogatepass").hex() + "=" + pair[1]

    def read(line):
        parts = line.split("=") if faulty else line.split("=", 1)
        return bytes.fromhex(parts[0]).decode("utf-8", "surrogatepass"), parts[1]

    return write, read


@planted("normalising", str, "a" * 19 + " b")
def trimmed_then_cut(faulty):
    return lambda title: title.strip()[:20] if faulty else title.strip()[:20].strip()


@planted("round trip", str | None, "NULL")
def the_word_null(faulty):
    def write(text):
        if text is None:
            return "NULL"
        return "'" + text if text.startswith("'") or (text == "NULL" and not faulty) else text

    return write, lambda cell: None if cell == "NULL" else cell.removeprefix("'")
