"""json_oracle.py SEED COUNT: prints random texts, many of them damaged, and what Python's json makes of each.

A line has the text in hex, a space, and "refused" or the value as json_test.lua describes values.
"""

import json
import math
import random
import re
import struct
import sys

PIECES = ["a", "key", " ", "é", "€", "😀", "\x7f", r"\"", r"\\", r"\/", r"\b\f\n\r\t", r"\u0000", r"\u00E9", r"\u20ac",
          r"\ud83d", r"\ude00", r"\uDBFF", r"\uDFFF", r"\uD800", r"\uDC00", r"\ud7ff", r"\ue000", "long " * 120]
NOISE = [bytes([byte]) for byte in b'[]{},:"\\ -+.eE019utfn\0\t\n\f\x1f\x80\xc0\xe0\xed\xf4'] + [b"NaN", b"//", b""]


def digits(most):
    return "".join(random.choices("0123456789", k=random.randint(1, most)))


def number():
    whole = random.choice([int(digits(3)), int(digits(20)), 2**63 + random.randint(-2, 1), 2**64, 0])
    fraction = random.choice(["", "." + digits(3), "." + digits(20)])
    exponent = random.choice("eE") + random.choice(["", "+", "-"]) + digits(3) if random.random() < 0.2 else ""
    return f"{random.choice(['', '-'])}{whole}{fraction}{exponent}"


def string():
    return '"' + "".join(random.choices(PIECES, k=random.randint(0, 4))) + '"'


def spaced(text):
    return random.choice(["", "", " ", "\r\n\t"]) + text + random.choice(["", "", " "])


def value(depth):
    kind = random.randrange(6 if depth < 3 else 4)
    if kind < 4:
        return [number, number, string, lambda: random.choice(["true", "false", "null"])][kind]()
    items = [spaced(value(depth + 1)) for _ in range(random.randint(0, 70 if random.random() < 0.03 else 4))]
    if kind == 4:
        return "[" + spaced(",".join(items)) + "]"
    return "{" + spaced(",".join(spaced(string()) + ":" + item for item in items)) + "}"


def damaged(text):
    at = random.randint(0, len(text))
    return text[:at] + random.choice(NOISE) + text[at + random.choice([0, 1, 1, len(text)]):]


def within(parse, is_allowed):
    """Python has integers of any size, infinity and NaN, which weir refuses."""
    def checked(text):
        if not is_allowed(parse(text)):
            raise ValueError(text)
        return parse(text)
    return checked


def describe(item):
    if isinstance(item, str):
        return "s" + re.sub("[\ud800-\udfff]", "\ufffd", item).encode().hex()
    if isinstance(item, float):
        return "f" + struct.pack(">d", item).hex()
    if isinstance(item, list):
        return "[" + ",".join(map(describe, item)) + "]"
    if isinstance(item, tuple):
        members = {describe(key): describe(each) for key, each in item}
        return "{" + ",".join(sorted(f"{key}:{each}" for key, each in members.items())) + "}"
    return json.dumps(item)


def verdict(text):
    finite = within(float, math.isfinite)
    try:
        return describe(json.loads(text.decode(), object_pairs_hook=tuple, parse_float=finite, parse_constant=finite,
                                   parse_int=within(int, lambda whole: -2**63 <= whole < 2**63)))
    except ValueError:
        return "refused"


random.seed(int(sys.argv[1]))
for _ in range(int(sys.argv[2])):
    sample = spaced(value(0)).encode()
    if random.random() < 0.5:
        sample = damaged(sample)
    print(sample.hex(), verdict(sample))
