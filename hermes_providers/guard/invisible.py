"""Finds characters that hide text from a person, and spares those that emoji and scripts need."""

import re
import unicodedata

_CONTROLS = r"\x00-\x08\x0e-\x1f\x7f"
_NEVER = (
    rf"[{_CONTROLS}\u202d\u202e\u206a-\u206f\ud800-\udfff\ufff9-\ufffb"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e007f]"
    # C1 controls after a Latin-1 letter are UTF-8 that was decoded wrongly, and harmless.
    r"|[\x80-\x84\x86-\x9f](?<![\x80-\xf4].)"
)
_BLANK = (
    r"[\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2060-\u2064\u3164\ufe00-\ufe0f\ufeff\uffa0"
    r"\U000e0100-\U000e01ef]"
)
_DIRECTION = r"[\u202a-\u202c\u2066-\u2069]"
_RIGHT_TO_LEFT = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
# Phones and chat programs wrap names and numbers like this, whatever the language.
_WRAPPED_NAME = r"[\u202a\u2066\u2068][^\u202a-\u202c\u2066-\u2069]{0,40}[\u202c\u2069]"
_FLAG = r"\U0001f3f4[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e0039\U000e0061-\U000e007a]{1,3}\U000e007f"

# A flag carries five letters, so a long row of different ones could spell a sentence.
_MAX_FLAGS = 4
# Copying from a web page leaves a stray character or two; a message needs more.
_MAX_STRAYS = 2
_MAX_RUN = 3


def hidden_character(text: str) -> str | None:
    """Return a character of `text` that cannot be seen and has no honest purpose where it stands."""
    if text.isascii():
        found = None if text.isprintable() else re.search(f"[{_CONTROLS}]", text)
        return found[0] if found else None
    if "\U0001f3f4" in text and len(set(re.findall(_FLAG, text))) <= _MAX_FLAGS:
        text = re.sub(_FLAG, "\U0001f3f4", text)
    if found := re.search(_NEVER, text):
        return found[0]
    return _needless_direction(text) or _needless_blank(text)


def _needless_direction(text: str) -> str | None:
    if not re.search(_DIRECTION, text) or re.search(_RIGHT_TO_LEFT, text):
        return None
    found = re.search(_DIRECTION, re.sub(_WRAPPED_NAME, "", text))
    return found[0] if found else None


def _needless_blank(text: str) -> str | None:
    strays = 0
    for found in re.finditer(f"{_BLANK}+", text):
        run, start, end = found[0], found.start(), found.end()
        before, after = text[start - 1 : start], text[end : end + 1]
        if len(run) > _MAX_RUN:
            return run[0]
        for character in run:
            if _belongs(character, before, after):
                continue
            strays += 1
            if strays > _MAX_STRAYS or (_is_ascii_letter(before) and _is_ascii_letter(after)):
                return character
    return None


def _belongs(character: str, before: str, after: str) -> bool:
    """Whether a blank character does its ordinary job between these neighbours."""
    if character in "\u061c\u200e\u200f":
        return not (_is_ascii_letter(before) and _is_ascii_letter(after))
    if character in "\ufe0e\ufe0f":
        return not _is_ascii_letter(before)
    if character in "\u200c\u200d":
        # Shaping starts with the Hebrew and Arabic blocks; emoji come later still.
        return before >= "\u0590" or after >= "\u0590"
    script = unicodedata.name(before, "") if before else ""
    if character == "\u200b":
        return script.startswith(("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"))
    if character == "\u180e":
        return script.startswith("MONGOLIAN")
    return script.startswith("CJK") and unicodedata.name(character).startswith("VARIATION")


def _is_ascii_letter(character: str) -> bool:
    return character.isascii() and character.isalpha()
