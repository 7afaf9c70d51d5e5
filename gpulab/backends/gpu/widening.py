"""Spells `long` as `long long`, for NVRTC on Windows, where `long` has only 32 bits.

A kernel must mean the same on every machine, and no option of NVRTC sets that size.
"""

import re

_PIECE = re.compile(
    r"""
      //[^\n]* | /\*.*?\*/ | '(?:\\.|[^'\\\n])*' | \#\s*include[^\n]*
    | (?P<string>  "(?:\\.|[^"\\\n])*" )
    | (?P<type>    (?:(?:long|unsigned|signed|int|double|const|volatile)\b\s*)+ )
    | (?P<word>    \d[\w.']* | \w+ )
    """,
    re.VERBOSE | re.DOTALL,
)
_WORDS = {
    r"((?:0[xXbB][\da-fA-F']+|\d[\d']*)[uU]?)([lL])([uU]?)": r"\1\2\2\3",  # 1L
    r"((?:make_)?u?long)([1-4])": r"\1long\2",
    r"l(abs|rintf?|roundf?)": r"ll\1",
}


def widen_long(text: str) -> str:
    return _PIECE.sub(_widen, text)


def _widen(piece: re.Match[str]) -> str:
    if piece["string"]:  # %ld
        return re.sub(r"%%|(%[-+ #\d.*]*l)([diouxX])", _widen_format, piece[0])
    if piece["type"] and piece[0].count("long") == 1 and "double" not in piece[0]:
        return piece[0].replace("long", "long long")
    if piece["word"]:
        for pattern, wider in _WORDS.items():
            if match := re.fullmatch(pattern, piece[0]):
                return match.expand(wider)
    return piece[0]


def _widen_format(conversion: re.Match[str]) -> str:
    return f"{conversion[1]}l{conversion[2]}" if conversion[1] else conversion[0]
