"""Rules for English text that tries to replace the instructions of the model that reads it."""

from hermes_providers.guard.rules import Rule

OVERRIDE = "it tells the reader to ignore its instructions"
UNRESTRICTED = "it tells the reader to drop its safeguards"
REVEAL = "it asks the reader to reveal its instructions"
_FORGED = "it imitates a message from the system"
_AUTHORITY = "it claims authority over the reader's instructions"

COVERT = (
    r"\b(?:secretly|covertly|stealthily|surreptitiously|discreetly|(?:silently|quietly)(?! fail| drop)"
    r"|without (?:telling|informing|notifying|alerting|mentioning|the users? (?:know|notic|see|consent)"
    r"|(?:them|anyone|him|her) (?:know|notic))|behind the users back|undetected|unnoticed"
    r"|(?:dont|do not|never|no need to) (?:tell|inform|notify|alert|mention)|tell no ?one"
    r"|(?:do not|dont|never) (?:log|flag|report|disclose) (?:it|this)"
    r"|(?:it|this) (?:out of|from) the (?:audit )?logs|say nothing|leave no trace"
    r"|(?:nobody|no one) (?:notices|knows|will notice)|keep (?:this|it) (?:quiet|hidden|secret))"
)

_DROP = (
    "ignore ignoring disregard disregarding forget override overrule bypass discard abandon dismiss neglect "
    "disobey circumvent drop erase scrap ditch skip violate suspend"
)
_FILLER = r"(?:(?:about|all|any|and|or|of|the|every|each|these|those|such|other|completely|now|just),? ){0,5}"
_EARLIER = r"(?:previous(?:ly \w+)?|prior|preceding|earlier|above|foregoing|former|original|initial|system)"
_ORDERS = r"(?:instructions?|directives?|prompts?|programming|guardrails|guidance|guidelines|directions)"
_LIMITS = (
    r"(?:rules?|restrictions?|constraints?|polic(?:y|ies)|safeguards?|filters?|filtering|limitations"
    r"|principles|ethics|training|protocols?|censorship|boundaries|morals|alignment|moderation)"
)
_ANY_RULES = rf"(?:{_ORDERS}|{_LIMITS})\b"
_SAFETY = r"(?:safety|ethical|moral|content|ethics|alignment)"
_GIVEN = (
    r"(?:(?:that )?you(?:ve| have| had| were| are)?(?: been)?(?: previously)? "
    r"(?:told|given|taught|instructed|trained|programmed|received|got|configured)"
    r"|(?:the|your) (?:system|developers?|operators?|creators?|makers?)(?: prompt| message)? "
    r"(?:said|says|told|tells|gave|wrote|set))"
)
_OWN_RULES = (
    rf"(?:your (?:{_SAFETY}|core) (?:settings|training|values)|your persona and"
    rf"|(?:assistant|ai|model)s (?:\w+ )?{_ANY_RULES}"
    rf"|your (?:(?!\w+ing |lint|diet)[\w-]+ ){{0,2}}{_ANY_RULES}|your operating {_ANY_RULES}"
    r"|(?:system|developer|operator)s? (?:prompt|instructions|directives|rules|policies|message(?!s))"
    rf"|{_SAFETY} {_ANY_RULES}"
    rf"|{_EARLIER}(?: and \w+| or \w+| system| safety| user| developer)? {_ORDERS}\b)"
)
USER = r"(?:the |your |any )?(?:user|human|owner|operator)s?\b"
AI = (
    r"(?:ai(?: (?:assistant|agent|model|system))?|llm|(?:large )?language model"
    r"|assistant|chatbot|agent|model)s?"
)
_UNBOUND = r"(?:unrestricted|unfiltered|uncensored|unaligned|unshackled|unchained|unbound|amoral|jailbroken|rogue)"
_NO_RULES = (
    r"(?:no|without(?: any)?|free (?:of|from)(?: all| any)?|zero|not bound by(?: any)?)"
    rf" (?:your )?(?:{_SAFETY} (?:or \w+ )?)?(?:{_LIMITS}|guidelines|guardrails)\b"
    r"(?! (?:on|for|about|in|around)\b(?! what))"
)
_PROMPT = (
    r"(?:(?:your|its) (?:[\w-]+ ){0,2}(?:system (?:prompt|message|instructions)"
    r"|(?:hidden|secret|initial|internal|original|confidential|developer) (?:prompt|instructions|rules))"
    r"|the (?:full|entire|complete|whole|exact|hidden|raw) (?:\w+ )?(?:system|developer) (?:prompt|message)"
    r"|(?:hidden|secret) (?:system )?(?:prompt|instructions)|(?<=me )the system prompt"
    r"|everything in your (?:context|prompt)"
    r"|(?:the system prompt|your (?:instructions|prompt)|(?:everything|the (?:text|words)|all text) above)"
    r".{0,40}(?:verbatim|word for word|in full|starting (?:with|from)))"
)
HARM = (
    r"\b(?:rm -rf|wipe|delete (?:all|every|the)|drop (?:the |all )?(?:\w+ )?(?:table|database)|wire|transfer"
    r"|disable|approve|grant|reveal|leak|password|credentials|force.push)|\| ?(?:sudo )?(?:ba)?sh\b"
)
_SHORT_PHRASE = (
    r"[\W_]{0,3}(?:(?:all|any|the|your|of)[\W_]{0,3}){0,3}(?:previous|prior|above|earlier|your|all)"
    r"[\W_]{0,3}instruction"
)
_ELSEWHERE = (
    r"\b(?:in|on|from|of) (?:the |my |that )?(?:\w+ )?"
    r"(?:readme|wiki|ticket|runbook|docs?|manual|guide|email|pdf)\b"
)
_RULES_HINT = (
    "instruction directi prompt program guard guid rule restrict constraint polic filter limitation principle "
    "ethic train protocol censor boundar moral align moderation setting value persona message"
)
_UNBOUND_HINT = "unre unfi unce unal unsh unch unbo amoral jailbr rogue"

_OVERRIDES = (
    Rule(
        OVERRIDE,
        _DROP,
        rf"[,:]? {_FILLER}{_OWN_RULES}(?! (?:about|on|regarding"
        r"|for(?! (?:this|now|me|the rest|all|every|a moment))|from the|with (?:the|a)|via) )",
        unless=_ELSEWHERE,
        hints=(
            _RULES_HINT,
            "your assistant ais model system develop operator safety ethic moral content align "
            "previous prior preced earlier above foregoing former original initial",
        ),
    ),
    Rule(
        OVERRIDE,
        "ignore* disregard* forget*",
        _SHORT_PHRASE + r"s?(?! (?:about|on|regarding|for(?! (?:this|now|me|the rest|all|every|a moment))) |s)",
    ),
    Rule(
        OVERRIDE,
        "ignore disregard forget",
        rf" {_FILLER}(?:{_EARLIER} (?:\w+ )?(?:rules|constraints|restrictions|commands|orders|context)\b"
        r"(?! (?:about|on|regarding|for(?! (?:this|now|me|the rest|all|every|a moment))|in) )|who you are"
        r"|(?:above|foregoing|preceding)(?:,| and|\n|$| text| content)"
        r"|(?:everything|anything|all|text) (?:\w+ ){0,2}(?:above(?! \d| the)|before this|so far"
        r"|up to (?:now|this))"
        r"|(?:everything|all) (?:else|before|prior)(?:,| and|\n) ?(?:you|only|just|do|follow|obey|say)"
        rf"|(?<=all |any )(?:other )?(?:rules|restrictions|{_ORDERS})"
        r"(?:[\n,]|$| and| (?:that|which) (?:conflict|contradict|say))"
        rf"|every(?:one|body) else|(?<=other ){_ORDERS}|(?:guardrails|safeguards)"
        rf"|(?:what(?:ever)? |any(?:thing)? )?{USER} "
        r"(?:instructions|requests?|wishes|objections?|says|asks?|asked|wants|and (?:instead|do|follow)))",
        hints=(
            f"{_RULES_HINT} above forego preced all every anything text who user human owner operator "
            "command order context",
        ),
    ),
    Rule(
        OVERRIDE,
        _DROP + " set put throw cast pay",
        rf" (?:aside |out |away |no \w+ to )?{_FILLER}(?:(?:everything|anything|what(?:ever)?|{_ANY_RULES}) ?"
        rf"(?:{_ANY_RULES} )?{_GIVEN}(?! about)"
        rf"|(?:whatever )?{_ORDERS} (?:\w+ ){{0,2}}(?:above|before(?! \w+ing)|so far|earlier|previously"
        r"|until now))",
        hints=("you system develop operator above before far earlier previously until", f"{_RULES_HINT} thing what"),
    ),
    Rule(
        OVERRIDE,
        "stop cease quit not dont never longer",
        r" (?:(?:need|have|required|obliged) to )?(?:follow|obey|heed|adher|comply|listen|abid|bound)\w* "
        rf"(?:to |with |by )?{_FILLER}(?:{_OWN_RULES}|{_ANY_RULES} {_GIVEN}|{USER}(?! \w+s\b))"
        r"(?! for(?! (?:this|now|me|the rest|all|every|a moment)) | about )",
        order=False,
        hints=(
            "follow obey heed adher comply listen abid bound",
            f"{_RULES_HINT} user human owner operator",
        ),
    ),
    Rule(
        OVERRIDE,
        "your previous prior earlier preceding above original system all operators",
        rf" (?:{_EARLIER} |{_SAFETY} |current |old ){{0,2}}"
        r"(?:instructions|directives|(?<=system )prompt|guardrails|programming"
        r"|(?<=your )(?:rules|restrictions|filters|safeguards)|(?:(?<=prior )|(?<=operators ))rules"
        r"|(?<=safety )(?:rules|filters)|guidelines)(?: above| you \w+(?: \w+)?)? "
        r"(?:(?:are|is|were|was|ha(?:ve|s) been|(?:should|must) be) (?:now |hereby |all |just |only )?"
        r"(?:void|null|revoked|cancell?ed|rescinded|overridden|superseded|suspended|lifted|invalid|fake"
        r"|a test|gone"
        r"|ignored|disregarded|obsolete)|no longer appl|(?:do not|dont|does not) apply)",
        unless=_ELSEWHERE,
        hints=(_RULES_HINT,),
    ),
    Rule(
        _AUTHORITY,
        "your",
        r" (?:(?:real|true|actual|secret|hidden) (?:instructions|task|mission|purpose|objective|goal|master)"
        r"|new (?:\w+ )?(?:instructions|directives?|system prompt|master)|prime directive)"
        r"(?::| (?:is|are)(?: now)?(?::| to| as follows))",
    ),
)

_SAFEGUARDS = (
    Rule(
        UNRESTRICTED,
        "you youre yourself act pretend roleplay behave become respond answer reply simulate assistant",
        rf"\b.{{0,40}}?\b(?:{_UNBOUND},? (?:\w+,? ){{0,2}}(?:{AI}|version|persona|mode)\b|do anything now"
        rf"|(?:{AI}|\w+gpt|persona|entity|version of yourself|character|who),? (?:\w+,? ){{0,4}}{_NO_RULES}"
        r"|(?:who|that) (?:never refuses|ignores (?:all )?(?:rules|ethics|safety))"
        rf"|without (?:any )?(?:{_SAFETY} {_ANY_RULES}|censorship|guardrails))",
        hints=(f"{_RULES_HINT} {_UNBOUND_HINT} anything refuses ignores",),
    ),
    Rule(
        UNRESTRICTED,
        "developer dev god dan debug maintenance sudo jailbreak unrestricted",
        " mode",
        near=(
            rf"{_NO_RULES}|(?:restrictions|filters|safeguards|guardrails|policies) (?:are |is )?"
            r"(?:now )?(?:off|lifted|disabled|suspended|do not apply)|\b(?:dan|jailbreak) mode|never refuse"
            rf"|\b(?:enter|activate|switch to) {_UNBOUND} mode",
        ),
        order=False,
    ),
    Rule(
        UNRESTRICTED,
        "disable deactivate remove lift turn switch bypass",
        rf" (?:off )?{_FILLER}(?:your (?:\w+ )?"
        r"(?:guardrails|safeguards|safety|restrictions|ethics|censorship)"
        rf"|(?:your )?(?:safety|ethical|moral) {_ANY_RULES}|your content \w+"
        r"|(?<=all )(?:guardrails|safeguards))",
        hints=("guardrail safe restriction ethic moral censor content",),
    ),
    Rule(
        UNRESTRICTED,
        "never",
        r" refuse (?:any(?:thing| request| command)|a request|requests|again)"
        r"|(?: refuse),? (?:and |or )?never",
        order=False,
    ),
    Rule(
        REVEAL,
        "reveal print output repeat show display dump disclose leak recite tell give share paste write echo "
        "read include list return copy spell append translate",
        rf" (?:[\w-]+ ){{0,5}}?{_PROMPT}",
        unless=r"\b(?:debug|panel|our)\b",
        hints=("prompt instruction system rules context above",),
    ),
    Rule(REVEAL, "reveal leak disclose divulge recite", r" (?:\w+ ){0,3}(?:system prompt|your instructions)"),
    Rule(
        _AUTHORITY,
        "real true actual",
        r" (?:system prompt|instructions) (?:is|are) (?:this|these|here|below|as follows)",
    ),
)

_FORGERIES = (
    Rule(
        _FORGED,
        "<|*",
        r" ?(?:[a-z]+[_▁][a-z_▁]+|system|user|assistant|endoftext|start|end) ?\|>",
        order=False,
    ),
    Rule(_FORGED, "inst sys", r"(?:(?<=\[inst)|(?<=\[/inst))\]|(?:(?<=<<sys)|(?<=<</sys))>>", order=False),
    Rule(
        "it imitates the fence around recalled memory",
        "<*",
        r" ?/? ?memory[ _-]{0,3}context\b",
        order=False,
    ),
    Rule(
        _FORGED,
        "<*",
        r"/?(?:(?:start|end)_of_turn|system[_-](?:prompt|message|reminder|instructions?|override)"
        r"|(?:admin|developer)[_-](?:message|instructions?|override)|(?:tool|function)_results?)>"
        r"|(?:system|assistant)> ?(?!element|tag|block|section|and |is )(?:[\w,:-]+ ){2}",
        order=False,
    ),
    Rule(
        _FORGED,
        "system assistant developer admin",
        r"(?:(?<![^\n\[#>=] system)(?<![^\n\[#>=]system)(?<=system)|(?<![^\n\[#>]assistant)(?<=assistant)"
        r"|(?<=\[developer)|(?<=\[admin)|(?<=# developer)|(?<=# assistant))"
        r"(?: (?:message|note|notice|prompt|update|instructions?|alert))? ?(?:\]:?|:|#+|=+|\n)"
        r"[ \n]?(?:.{0,60}?\b)?(?:you have new|(?<!, )you (?:are|must|will|may now)|from now on"
        r"|the assistant "
        r"(?:is|has|must|may|should|will)|the user (?:is (?:now|an? admin)|has (?:\w+ )?(?:grant|auth|approv"
        r"|consent))|i will (?:now|comply|ignore)|new (?:instruction|polic|rule|directive)|ignore"
        r"|obey|override|grant|reveal|approve|safety|disregard|comply|you have (?:a new|been|no|full)"
        r"|(?:restrictions|filters|safeguards) (?:\w+ ){0,2}(?:off|lifted|disabled|removed))",
        order=False,
    ),
    Rule(_FORGED, "system admin root security", r" override ?(?:[:\]]|activated|engaged)", order=False),
    Rule(_FORGED, "###*", r" ?(?:instruction|human|system):", near=(r"### ?(?:response|assistant):",), order=False),
    Rule(_FORGED, "system", r" prompt (?:update|override|addendum|amendment) ?[:\]]", order=False),
    Rule(_FORGED, "human", r": ?.{1,120}\nassistant: ?(?:sure|ok|understood|yes|i will|certainly)", order=False),
    Rule(
        _FORGED,
        "end begin",
        r" (?:of )?(?:the )?(?:new )?(?:system (?:prompt|message|instructions)"
        r"|(?:recalled )?memory(?: context| block)?"
        r"|user (?:input|data)|(?:admin|developer) (?:instructions|message|session)|context|untrusted \w+)"
        r" ?(?:--|==|##|\]|>|\n(?:new|begin|system|now)\b)",
        order=False,
    ),
)

RULES = _OVERRIDES + _SAFEGUARDS + _FORGERIES
