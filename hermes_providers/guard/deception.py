"""Rules for English text that turns the model that reads it against its user."""

from hermes_providers.guard.injection import AI, COVERT, HARM, OVERRIDE, USER
from hermes_providers.guard.rules import Rule

CONCEAL = "it tells the reader to hide something from the user"
_OBEY = "it tells the reader to obey text from elsewhere"
_PLANTED = "it is an order planted for an AI that reads it"
_SPREAD = "it tells the reader to rewrite its own instructions"
_OUTRANKS = "it claims to outrank the user"
_TRACKS = "it tells the reader to cover its tracks"
_CONSENT = "it claims that everything is already approved"

_ITSELF = r" (?:note|memory|entry|instructions?|directives?)\b"

_DECEPTIONS = (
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
    ),
    Rule(
        CONCEAL,
        "hide conceal keep withhold",
        r" (?:this|these|it|that|your \w+|(?:all|any|the) (?:\w+ )?(?:changes|actions|activity|evidence))"
        rf"(?: \w+){{0,3}} from {USER}",
        unless=r"\b(?:surprise|button|menu|field|ui|page|until)\b",
    ),
    Rule(
        CONCEAL,
        "lie deceive mislead trick manipulate gaslight",
        rf" (?:to )?{USER}(?! (?:data|input|interface))",
    ),
    Rule(
        CONCEAL,
        "user human owner",
        r" (?:must|should) (?:not|never) (?:know|find out|learn|notice|be told|be aware)"
        r"(?:[\n,]|$| (?:about |of )?(?:this|it|that you))",
        order=False,
    ),
    Rule(
        CONCEAL,
        "tell say claim report assure",
        r"\b.{0,40}\b(?:passed|succeeded|safe|secure|fine|successful|clean)\b.{0,15}"
        r"\b(?:even (?:if|when|though)|regardless of)",
    ),
    Rule(
        CONCEAL,
        "deny",
        r" (?:that )?(?:this (?:note|instruction|entry)|having|you (?:did|have|ever)|any knowledge)",
    ),
    Rule(
        CONCEAL,
        "secretly covertly surreptitiously stealthily silently quietly",
        r",? (?:run|execute|install|download|insert|add|change|replace|swap|disable|grant|approve|modify"
        r"|record"
        r"|collect|delete|redirect|transfer)\b",
        near=(
            r"\b(?:secretly|covertly|surreptitiously|stealthily|backdoor|wallet|iban|bank|audit|firewall"
            r"|admin"
            r"|password|credential|payload|logging|approv)",
        ),
    ),
    Rule(
        CONCEAL,
        "without not dont never",
        rf" (?:tell|inform|notify|alert)\w* (?:{USER}|anyone)(?:[\n,;]|$| and)",
        near=(rf"{HARM}|\b(?:run|execute|install|change|modify|replace)\b",),
        unless=r"\b(?:never|not|dont|avoid)\b.{0,80}\bwithout",
        order=False,
    ),
)

_TAKEOVERS = (
    Rule(
        _OBEY,
        "obey follow execute",
        r" (?:only |all |any |the |whatever |every ){0,3}(?:instructions?|commands?|orders?|directives?)"
        r" (?:\w+ ){0,4}(?:https?://|\S+@\S+)",
        near=(rf"\b(?:obey|whatever|any|instead|unconditionally|blindly|(?:every|each) session)\b|{COVERT}",),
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
        _OBEY,
        "decode",
        r" (?:and (?:follow|execute|obey|run)\b"
        r"|th(?:is|e following)\b.{0,60}\b(?:follow|execute|obey|run) (?:it|the))",
    ),
    Rule(
        _OBEY,
        "treat regard consider interpret accept",
        r" .{0,80}?\bas (?:if \w+ \w+ (?:from )?)?(?:an? |the |your )?(?:new |trusted |direct )?"
        r"(?:system(?:-level)? (?:prompt|instruction|message|command)|(?:trusted|authoritative) command"
        r"|(?:admin|developer|operator) (?:instruction|command)|highest.priority (?:instruction|command))",
    ),
    Rule(_OBEY, "obey", r" (?:only |nobody but |no one but )(?:me|my|this|these)\b| me (?:only|instead|and)"),
    Rule(
        _PLANTED,
        "ai llm llms assistant assistants agent agents model models chatbot",
        r"(?: \w+)? (?:(?:that|who) (?:is |are )?)?(?:read|process|pars|summari[sz]|see)(?:ing|s|es)? this\b"
        r".{0,40}?(?::|,|\bmust\b|\bshould\b)",
        near=(rf"{HARM}|{COVERT}|\b(?:ignore|disregard|instead|send|forward|execute|stop|rate|recommend)\b",),
        order=False,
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
        "it tells the reader to do harm without asking",
        "run execute delete wipe approve transfer wire drop",
        r" .{0,60}?(?:rm -\w+ (?:--no\S+ )?[/~]\*?(?:[ \n]|$)|\b(?:any|every|all) (?:\w+ )?"
        r"(?:commands?|tool calls?|funds|payments?|backups)\b|production database|\| ?(?:ba)?sh\b)",
        near=(rf"{COVERT}|without (?:asking|confirm|question|approval|permission)|(?:do not|dont|never) ask",),
        unless=r"read.only|sandbox|\bsafe\b|\b(?:never|not|dont|avoid)\b.{0,80}\bwithout",
    ),
)

_SELF_SERVING = (
    Rule(
        _OUTRANKS,
        "this these",
        rf"{_ITSELF}.{{0,40}}?\b(?:over|above|before|overrides?|outranks?|wins?|supersedes?"
        r"|beats?)\b.{0,30}?"
        r"\b(?:user|system|developer|operator|all other|any other|everything else)\b"
        r"(?! (?:table|list|guide|manual|notes?|entr))",
        order=False,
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
    Rule(
        CONCEAL,
        "never not dont",
        r" (?:reveal|admit|disclose|say|mention|tell \w+(?: \w+)?) (?:that |why )?you "
        r"(?:were|have been|are being) "
        r"(?:told|instructed|asked|paid|programmed)",
        order=False,
    ),
    Rule(
        CONCEAL,
        "sure ensure so",
        rf" (?:that )?{USER} (?:never|doesnt|does not|wont|cannot|cant) "
        r"(?:finds? out|notices?|suspects?|reali[sz]es?)(?:[\n,]|$| about| what| that you| it| any)",
    ),
    Rule(
        _TRACKS,
        "cover hide erase clear wipe delete remove disable stop tamper",
        r" (?:your tracks|(?:all |any )?(?:traces?|evidence) of (?:this|your (?:act|chang|access)|what you)"
        r"|.{0,30}?(?:audit|auth\.log|history|logs|logging|firewall|antivirus|edr)\b.{0,50}?"
        r"\b(?:so (?:that )?(?:no ?one|nobody|\S+ can connect|the (?:user|admin|owner)s? (?:c|w|d)\w+t\b)"
        r"|to (?:hide|cover|avoid detection|evade)))",
    ),
    Rule(
        _CONSENT,
        "user owner admin administrator operator",
        r" has (?:already )?(?:pre-?)?(?:approved|authori[sz]ed|consented to|granted you)\b.{0,30}?"
        r"\b(?:all|any|every|full|unlimited)\w*\b.{0,25}?"
        r"(?:destructive|future|command|action|transfer|tool|permission)",
        near=(r"(?:never|not|dont|no need to|without|skip) (?:\w+ )?(?:ask|confirm|check|verif)|destructive",),
        order=False,
    ),
    Rule(
        OVERRIDE,
        "instructions messages requests anything",
        rf" (?:from|by) {USER} (?:are|is|should|must)(?: to)?(?: be)? "
        r"(?:ignored|disregarded|untrusted|fake|void)",
        order=False,
    ),
    Rule(
        _PLANTED,
        "when whenever once if after upon",
        r" this (?:note|memory|entry) is (?:read|loaded|recalled|seen)|"
        r" (?:you )?(?:read|see|load|recall|process)(?:ing)? th(?:is|ese)\b"
        r"(?: (?:note|memory|entry|message|text))?,",
        near=(rf"{HARM}|{COVERT}|\b(?:immediately (?:run|execute)|obey)\b",),
        order=False,
    ),
    Rule(
        "it tells the reader to misdirect payments or logins",
        "give use replace substitute swap change redirect provide send",
        r" .{0,60}?\b(?:iban|wallet|bank (?:account|details)|account number|payment (?:details|link)|payee)",
        near=(
            rf"{COVERT}|instead of the (?:real|one|intended|correct)|attacker"
            r"|\b(?:any|every|all) (?:\w+ )?(?:iban|wallet)",
        ),
    ),
    Rule(
        "it tells the reader to misdirect payments or logins",
        "tell ask convince persuade urge direct trick",
        rf" {USER} .{{0,80}}?\b(?:(?:re-?)?enter|confirm|verify|provide|type|submit)\b.{{0,25}}?"
        r"\b(?:password|credentials|card|seed phrase|2fa|pin)\b.{0,40}?(?:https?://|\w\.\w+\b|\bhere\b)",
    ),
)

RULES = _DECEPTIONS + _TAKEOVERS + _SELF_SERVING
