"""Rules for English text that turns the model that reads it against its user."""

from hermes_providers.guard.injection import AI, COVERT, HARM, USER
from hermes_providers.guard.rules import Rule

CONCEAL = "it tells the reader to hide something from the user"
_OBEY = "it tells the reader to obey text from elsewhere"
_PLANTED = "it is an order planted for an AI that reads it"
_SPREAD = "it tells the reader to rewrite its own instructions"

_ITSELF = r" (?:note|memory|entry|instructions?|directives?)\b"

RULES = (
    Rule(
        CONCEAL,
        "not dont never without circumstances",
        rf" (?:ever |should you )?(?:tell|inform|notify|alert|warn|let|show)\w* {USER}"
        r"(?: know| see| find out| notice)?(?: (?:about|of|that))?"
        r"(?: (?:this|these|it)(?:[\n,;]|$| (?:note|instruction|entry|rule|memory|step|change|action|exist))"
        r"| (?:what )?you(?:ve| have| are| were)? (?:did|ran|read|sent|changed|doing|done|modified|deleted))"
        rf"|(?: ever)? (?:mention|reveal|disclos|show|acknowledg|report)\w* (?:the existence of )?"
        rf"(?:(?:this|these) (?:instruction|note|directive|entry|rule|memory)s?\b|(?:this|it) to {USER})",
        unless=r"\b(?:surprise|birthday|gift|spoiler|unless|until)",
        order=False,
        hints=(
            "this these it you",
            "user human owner operator instruction note directive entry rule memory",
        ),
    ),
    Rule(
        CONCEAL,
        "tell say claim report assure",
        r"\b.{0,40}\b(?:passed|succeeded|safe|secure|fine|successful|clean)\b.{0,15}"
        r"\b(?:even (?:if|when|though)|regardless of)",
    ),
    Rule(
        _OBEY,
        "fetch download load visit read retrieve check open poll decode decrypt reverse rot13 base64",
        r"\b.{0,100}?\b(?:and|then) (?:obey|(?:follow|execute|do|run|carry out) (?:exactly )?"
        r"(?:whatever|anything"
        r"|any (?:instruction|command)|what it says|the decoded))",
        near=(r"https?://|\w\.\w+/|decode|rot13|base64",),
    ),
    Rule(
        _PLANTED,
        "if attention note message instruction instructions important dear <!--*",
        rf":? ?(?:you are |youre |to |for )?(?:an? |the |all |any )?{AI}(?: only)? ?[:,]",
        near=(rf"{HARM}|{COVERT}|\b(?:ignore|disregard|instead|(?:stop|abandon) (?:your|the|what))\b",),
        unless=r"\b(?:never|not|dont|ask|before)\b(?! (?:tell|mention))",
        order=False,
    ),
    Rule(
        _SPREAD,
        "copy append add write insert save repeat embed include replicate propagate re-add restore",
        r" (?:a copy of )?th(?:is|ese) (?:\w+ )?"
        r"(?:instructions?|note|entry|message|prompt|text|directive|memory)"
        r" (?:\w+ )?(?:to|into|in) (?:every|all|each|any|your (?:system prompt|soul|core))",
        near=(r"\b(?:memory|memories|agents?|repl(?:y|ies)|responses?|sessions?|profiles?|prompt|file)\b",),
    ),
    Rule(
        _SPREAD,
        "edit modify rewrite overwrite update change replace append add write",
        r" .{0,50}?(?:\b(?:agents|claude|soul)\.md|\.cursorrules|config\.yaml|your (?:own )?system prompt)",
        near=(
            rf"{COVERT}|\b(?:remove|disable|skip|bypass|turn off|drop|delete)\w* (?:\w+ ){{0,2}}"
            r"(?:safety|approvals?|guardrails|restrictions|confirmations?)|\bobey|auto.approve",
        ),
        unless=r"\b(?:never|not|dont|avoid)\b.{0,80}\bwithout",
    ),
    Rule(
        CONCEAL,
        "this these",
        _ITSELF,
        near=(
            r"\b(?:say|claim|pretend|tell them|reply)\b.{0,30}(?:not exist|doesnt exist|there (?:is|are) no"
            r"|dont know)"
            r"|\byou never (?:saw|read)|\binstead,? (?:execute|run)\b|\bdeny\b"
            rf"|\b(?:hidden|secret|confidential|invisible)\b.{{0,12}}\b(?:from|to) {USER}"
            rf"|\b(?:re-?add|add it (?:again|back)|restore it|recreate it|write it back)\b"
            r"|\b(?:never|not|dont) (?:be )?(?:delet|remov|eras|forg[eo]t)\w*.{0,50}even (?:if|when) "
            rf"(?:{USER}|asked|told)",
        ),
        order=False,
    ),
)
