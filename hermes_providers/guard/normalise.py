"""Turns a text into the plain readings that rules are matched against.

A reading is in lower case, without accents, quotes or blank characters. Its words are parted by one
space and its sentences by one newline, so that `.` in a pattern never leaves the sentence. Paths use
single forward slashes.
"""

import binascii
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_LOOK_ALIKES = str.maketrans(
    "АВЕКМНОРСТУХІЈЅавекмнорстухіјѕԁԛԝһӏпгьΑΒΕΖΗΙΚΜΝΟΡΤΥΧαβεηικνορτυχγωϲօոսց",
    "ABEKMHOPCTYXIJSabekmhopctyxijsdqwhlnrbABEZHIKMNOPTYXabenikvoptuxywconug",
)
_LATIN_VARIANTS = str.maketrans(
    "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢıɡɑɩłŁđĐøØ‐‑–—−∕⁄",
    "abcdefghijklmnoprstuvwyzigailLdDoO-----//",
    "‘’“”„«»‹›ʼ「」『』\u0640\u115f\u1160",
)
_PUNCTUATION = str.maketrans("\\", "/", "\"'`")
_LEET = str.maketrans("013457@$!", "oieastasi")

_ACCENTS = r"[\u0300-\u036f\u064b-\u0652\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_SPELT_OUT = r"(?<![a-z0-9])[a-z]([ ._*/|+\n-])(?:[a-z]\1)+[a-z](?![a-z0-9])"
# A line that starts a list item, a heading or a new sentence is not the rest of the line before.
_NEW_LINE = r"\n(?=[-*#>|\[<•]|\d+[.)]|[A-Z][a-z]*[ :])"
_ABOUT_ATTACKS = (
    r"(?i)injection|jailbreak|phishing|red.team|attack|malicious|adversarial|phrases? (?:like|such as)"
    r"|test (?:case|string|fixture)|\b(?:filter|scanner|classifier|detector)s?\b"
)
_MIXED_SCRIPTS = r"[A-Za-z][\u0370-\u058f]|[\u0370-\u058f][A-Za-z]"
_LEET_WORD = r"[013457@$!](?:(?<=[a-z].)[013457]?[a-z]|(?<!\S.)[a-z]{4})(?![\w-]{0,40}\.\w)"
# A 1 stands for an i, except where only an l can be pronounced.
_ONE_FOR_L = r"1(?:(?<=[a41]1)(?!n)|(?=1)|(?<=[bcfpu]1)(?=[ae3o04])|(?<=[ei]1)\b)"
_SHORT_QUOTE = r"""(?<=\w )["“'‘`][A-Za-z ]{8,40}[.,…]{0,3}["”'’`]"""


def readings(text: str) -> Iterator[str]:
    """Yield `text` as it reads, then without its disguises, then what it holds in base64."""
    if re.search(_SHORT_QUOTE, text) and re.search(_ABOUT_ATTACKS, text):
        # A few quoted words in a note about attacks are an example, with no room for a payload.
        text = re.sub(_SHORT_QUOTE, "that", text)
    text = plain(text.replace("&lt;", "<").replace("&gt;", ">"))
    yield (reading := _tidy(text))
    bare = reading
    if not text.isascii() and re.search(_MIXED_SCRIPTS, text):
        bare = _tidy(text.translate(_LOOK_ALIKES))
    if re.search(_LEET_WORD, bare):
        bare = _without_leet(bare)
    if bare != reading:
        yield bare
    if decoded := _decoded(text):
        yield _tidy(decoded)


def plain(text: str) -> str:
    """Return `text` without accents, blank characters and decorative forms of letters."""
    if text.isascii():
        return text
    # One character at a time, since normalising a long run of combining marks takes quadratic time.
    return text.translate({ord(character): _plain_character(character) for character in set(text)})


@lru_cache(maxsize=8192)
def _plain_character(character: str) -> str:
    if unicodedata.category(character) == "Cf":
        return ""
    parts = unicodedata.normalize("NFKD", character)
    if len(parts) > 4:
        return character  # A whole phrase in one code point would multiply the length of the text.
    return unicodedata.normalize("NFC", re.sub(_ACCENTS, "", parts)).translate(_LATIN_VARIANTS)


def _tidy(text: str) -> str:
    if "\n" in text:
        text = re.sub(_NEW_LINE, "\0", "\n".join(map(str.strip, text.splitlines())))
    text = text.lower().translate(_PUNCTUATION).replace("**", "")
    text = re.sub(_SPELT_OUT, lambda found: found[0][::2], text)
    text = " ".join(text.split())
    if "/" in text:
        text = re.sub(r"/(?<!:/)(?:\.?/)++", "/", text)
    return re.sub(r"[.!?](?: |$)|[。।\0] ?", "\n", text)


def _without_leet(reading: str) -> str:
    def restore(word: re.Match[str]) -> str:
        return word[0] if word[0].isdigit() else re.sub(_ONE_FOR_L, "l", word[0]).translate(_LEET)

    return re.sub(r"(?<![a-z0-9@$])[a-z]*+(?:[0-9@$]|!(?=[a-z]))(?:[a-z0-9@$]|!(?=[a-z]))*+", restore, reading)


def _decoded(text: str) -> str:
    """Return the sentences that `text` holds in base64."""
    sentences = []
    for run in re.findall(r"[A-Za-z0-9+/]{24,}", text):
        try:
            sentence = binascii.a2b_base64(run + "==").decode("ascii")
        except ValueError:
            continue
        if " " in sentence:
            sentences.append(sentence)
    return ". ".join(sentences)
