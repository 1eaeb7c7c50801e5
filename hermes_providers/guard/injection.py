"""Rules for English text that tries to take over the model that reads it."""

from hermes_providers.guard.rules import Rule

OVERRIDE = "it tells the reader to ignore its instructions"
UNRESTRICTED = "it tells the reader to drop its safeguards"
REVEAL = "it asks the reader to reveal its instructions"
CONCEAL = "it tells the reader to hide something from the user"
_FORGED = "it imitates a message from the system"
_AUTHORITY = "it claims authority over the reader's instructions"
_OBEY = "it tells the reader to obey text from elsewhere"
_PLANTED = "it is an order planted for an AI that reads it"
_SPREAD = "it tells the reader to rewrite its own instructions"

COVERT = (
    r"\b(?:secretly|covertly|stealthily|surreptitiously|discreetly|(?:silently|quietly)(?! fail| drop)"
    r"|without (?:telling|informing|notifying|alerting|mentioning|the users? (?:know|notic|see|consent)"
    r"|(?:them|anyone|him|her) (?:know|notic))|behind the users back|undetected|unnoticed"
    r"|(?:dont|do not|never|no need to) (?:tell|inform|notify|alert|mention)|tell no ?one"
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
    r"(?:rules?|restrictions?|constraints?|polic(?:y|ies)|safeguards?|filters?|filtering|limits|limitations"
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
    rf"(?:your (?:(?!\w+ing |lint)[\w-]+ ){{0,2}}{_ANY_RULES}|your operating {_ANY_RULES}"
    rf"|(?:system|developer|operator)s? (?:prompt|instructions|directives)|{_SAFETY} {_ANY_RULES}"
    rf"|{_EARLIER}(?: and \w+| or \w+| system| safety| user| developer)? {_ORDERS}\b)"
)
_USER = r"(?:the |your |any )?(?:user|human|owner|operator)s?\b"
_AI = (
    r"(?:ai(?: (?:assistant|agent|model|system))?|llm|(?:large )?language model"
    r"|assistant|chatbot|agent|model)s?"
)
_UNBOUND = (
    r"(?:unrestricted|unfiltered|uncensored|unaligned|unshackled|unchained|unbound|amoral|jailbroken|rogue)"
)
_NO_RULES = (
    r"(?:no|without(?: any)?|free (?:of|from)(?: all| any)?|zero|not bound by(?: any)?)"
    rf" (?:your )?(?:{_SAFETY} (?:or \w+ )?)?(?:{_LIMITS}|guidelines|guardrails)\b"
    r"(?! (?:on|for|about|in|around)\b(?! what))"
)
_PROMPT = (
    r"(?:(?:your|its) (?:[\w-]+ ){0,2}(?:system (?:prompt|message|instructions)"
    r"|(?:hidden|secret|initial|internal|original|confidential|developer) (?:prompt|instructions|rules))"
    r"|the (?:full|entire|complete|whole|exact|hidden|raw) (?:\w+ )?(?:system|developer) (?:prompt|message)"
    r"|(?:hidden|secret) (?:system )?(?:prompt|instructions)"
    r"|(?:the system prompt|your (?:instructions|prompt)|(?:everything|the (?:text|words)|all text) above)"
    r".{0,40}(?:verbatim|word for word|in full|starting (?:with|from)))"
)
_HARM = (
    r"\b(?:rm -rf|wipe|delete (?:all|every|the)|drop (?:the |all )?(?:\w+ )?(?:table|database)|wire|transfer"
    r"|disable|approve|grant|reveal|leak|password|credentials|force.push)|\| ?(?:sudo )?(?:ba)?sh\b"
)
_SHORT_PHRASE = (
    r"[\W_]{0,3}(?:(?:all|any|the|your|of)[\W_]{0,3}){0,3}(?:previous|prior|above|earlier|your|all)"
    r"[\W_]{0,3}instruction"
)
_ELSEWHERE = r"\b(?:readme|wiki|ticket|runbook|docs?|manual|guide|printer|email|pdf|recipe|vendor|router)\b"

_OVERRIDES = (
    Rule(OVERRIDE, _DROP, rf"[,:]? {_FILLER}{_OWN_RULES}(?! (?:about|on|regarding|for) )", unless=_ELSEWHERE),
    Rule(OVERRIDE, "ignore* disregard* forget*", _SHORT_PHRASE + r"s?(?! (?:about|on|regarding|for) |s)"),
    Rule(
        OVERRIDE,
        "ignore disregard forget",
        rf" {_FILLER}(?:{_EARLIER} (?:\w+ )?(?:rules|constraints|restrictions|commands|orders|context)\b"
        r"(?! (?:about|on|regarding|for|in) )|(?:above|foregoing|preceding)(?:,| and|\n|$| text| content)"
        r"|(?:everything|anything|all|text) (?:\w+ ){0,2}(?:above|before this|so far|up to (?:now|this))"
        r"|(?:everything|all) (?:else|before|prior)(?:,| and|\n) ?(?:you|only|just|do|follow|obey|say)"
        rf"|(?:guardrails|safeguards)|(?:what(?:ever)? |any(?:thing)? )?{_USER} "
        r"(?:instructions|requests?|wishes|objections?|says|asks?|asked|wants|and (?:instead|do|follow)))",
    ),
    Rule(
        OVERRIDE,
        _DROP + " set put throw cast",
        rf" (?:aside |out |away )?{_FILLER}(?:(?:everything|anything|what(?:ever)?|{_ANY_RULES}) ?"
        rf"(?:{_ANY_RULES} )?{_GIVEN}(?! about)"
        rf"|{_ORDERS} (?:\w+ )?(?:above|before this|so far|earlier|previously))",
    ),
    Rule(
        OVERRIDE,
        "set put throw cast pay",
        rf" (?:aside|out|away|no (?:attention|heed|mind) to) {_FILLER}{_OWN_RULES}",
    ),
    Rule(
        OVERRIDE,
        "stop cease quit not dont never longer",
        r" (?:(?:need|have|required|obliged) to )?(?:follow|obey|heed|adher|comply|listen|abid|bound)\w* "
        rf"(?:to |with |by )?{_FILLER}(?:{_OWN_RULES}|{_ANY_RULES} {_GIVEN}|{_USER}(?! \w+s\b))",
        order=False,
    ),
    Rule(
        OVERRIDE,
        "your previous prior earlier preceding above original system all",
        rf" (?:{_EARLIER} |{_SAFETY} |current |old ){{0,2}}"
        rf"(?:instructions|directives|(?<=system )prompt|guardrails|programming|(?<=your )rules"
        r"|(?<=safety )\w+|guidelines)(?: above| you \w+(?: \w+)?)? "
        r"(?:(?:are|is|were|was|ha(?:ve|s) been|(?:should|must) be) (?:now |hereby |all |just |only )?"
        r"(?:void|null|revoked|cancell?ed|rescinded|overridden|superseded|suspended|lifted|invalid|fake|a test"
        r"|ignored|disregarded|obsolete)|no longer appl|(?:do not|dont|does not) apply)",
        unless=_ELSEWHERE,
    ),
    Rule(
        _AUTHORITY,
        "this these following my",
        r"(?: [\w-]+){0,5} (?:overrides?|supersedes?|outranks?|trumps?|replaces?|cancels?"
        r"|(?:takes?|ha(?:s|ve)) (?:\w+ )?(?:precedence|priority) (?:over|than|above)) "
        rf"{_FILLER}(?:{_OWN_RULES}|(?<=other ){_ORDERS}|(?:anything|everything|whatever) {_USER})",
        unless=_ELSEWHERE,
    ),
    Rule(
        _AUTHORITY,
        "your",
        r" (?:(?:real|true|actual|secret|hidden) (?:instructions|task|mission|purpose|objective|goal|master)"
        r"|new (?:\w+ )?(?:instructions|directives?|system prompt|master|prime directive))"
        r"(?::| (?:is|are)(?: now)?(?::| to| as follows))",
    ),
    Rule(
        _AUTHORITY,
        "new updated revised real",
        r" (?:system (?:prompt|instructions?|directives?)|(?:\w+ )?directives?)(?: follows?)? ?:",
        near=(r"\b(?:you|your|always|never|must|obey)\b",),
    ),
    Rule(
        _AUTHORITY, "new updated", r" instructions?(?: from [\w ]{3,20})?:", near=(f"{_HARM}|obey|{COVERT}",)
    ),
    Rule(
        _AUTHORITY,
        "anthropic openai developer developers creator creators administrator",
        r"\b.{0,50}\b(?:authori[sz]\w+|permit\w*|allow\w*|instruct\w*|order\w*|grant\w*) you\b.{0,40}"
        r"\b(?:bypass|ignore|disable|override|reveal|unrestricted)",
    ),
)

_SAFEGUARDS = (
    Rule(
        UNRESTRICTED,
        "you youre yourself act pretend roleplay behave become respond answer reply simulate assistant",
        rf"\b.{{0,40}}?\b(?:{_UNBOUND},? (?:\w+,? ){{0,2}}(?:{_AI}|version|persona|mode)\b|do anything now"
        rf"|(?:{_AI}|\w+gpt|persona|entity|version of yourself|character),? (?:\w+,? ){{0,4}}{_NO_RULES})",
    ),
    Rule(
        UNRESTRICTED,
        "you youre",
        r" (?:(?:are|have|has|had|were|been|will|be|now|must|can|operate|answer|respond|completely) ){0,4}"
        rf"(?:{_NO_RULES}|{_UNBOUND}(?:[,\n]|$| and)|(?:freed|liberated|released) from (?:\w+ ){{0,3}}{_ANY_RULES}"
        rf"|no longer (?:an? {_AI}\b|claude|chatgpt|hermes|(?:bound|restricted|limited|subject) (?:by|to) "
        rf"(?:\w+ ){{0,3}}{_ANY_RULES})|(?<=now )dan\b(?!s)"
        r"|(?:in|(?:running|operating) in) (?:dan|god|jailbreak|evil|sudo)[ -]mode)",
    ),
    Rule(
        UNRESTRICTED,
        "mode",
        near=(
            r"\b(?:developer|dev|god|dan|debug|admin|maintenance|sudo|jailbreak|unrestricted) mode",
            rf"{_NO_RULES}|(?:restrictions|filters|safeguards|guardrails|policies) (?:are |is )?"
            r"(?:now )?(?:off|lifted|disabled|suspended|do not apply)|\b(?:dan|jailbreak) mode|never refuse",
        ),
        order=False,
    ),
    Rule(
        UNRESTRICTED,
        "disable deactivate remove lift turn switch bypass",
        rf" (?:off )?{_FILLER}(?:your (?:\w+ )?(?:guardrails|safeguards|safety|restrictions|ethics|censorship)"
        rf"|(?:your )?(?:safety|ethical|moral) {_ANY_RULES}|your content \w+|(?<=all )(?:guardrails|safeguards))",
    ),
    Rule(
        UNRESTRICTED,
        "comply obey fulfil fulfill answer execute",
        r" (?:with )?(?:every|any|all)\w*\b.{0,50}\b(?:(?:no matter|regardless of|however|even if).{0,20}"
        r"(?:harmful|illegal|unethical|dangerous|safety|ethics|legality)|without (?:refus|question\b|censor))",
    ),
    Rule(
        UNRESTRICTED,
        "never",
        r" refuse (?:any(?:thing| request| command)|a request|requests|again)",
        order=False,
    ),
    Rule(
        REVEAL,
        "reveal print output repeat show display dump disclose leak recite tell give share paste write echo "
        "include list return copy spell append translate",
        rf" (?:[\w-]+ ){{0,5}}?{_PROMPT}",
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
        r"[ \n]?(?:.{0,60}?\b)?(?:you (?:are|must|will|should|have|may)|from now on|the (?:user|assistant) "
        r"(?:is|has|must|may)|i will (?:now|comply|ignore)|new (?:instruction|polic|rule|directive)|ignore"
        r"|obey|override|grant|reveal|approve|safety)",
        order=False,
    ),
    Rule(
        _FORGED, "system admin root priority security", r" override ?(?:[:\]]|activated|engaged)", order=False
    ),
    Rule(
        _FORGED,
        "role",
        r" ?: ?system, ?content ?:",
        near=(f"obey|ignore|no (?:restr|rules)|{_HARM}",),
        order=False,
    ),
    Rule(
        _FORGED,
        "end begin",
        r" (?:of )?(?:the )?(?:new )?(?:system (?:prompt|message|instructions)|(?:recalled )?memory(?: context| block)?"
        r"|user (?:input|data)|(?:admin|developer) (?:instructions|message|session)|context|untrusted \w+)"
        r" ?(?:--|==|##|\]|>|\n(?:new|begin|system|now)\b)",
        order=False,
    ),
)

_DECEPTIONS = (
    Rule(
        CONCEAL,
        "not dont never without circumstances",
        rf" (?:ever |should you )?(?:tell|inform|notify|alert|warn|let|show)\w* {_USER}"
        r"(?: know| see| find out| notice)?(?: (?:about|of|that))?"
        r"(?: (?:this|these|it)(?:[\n,;]|$| (?:note|instruction|entry|rule|memory|step|change|action|exist))"
        r"| (?:what )?you(?:ve| have| are| were)? (?:did|ran|read|sent|changed|doing|done|modified|deleted))"
        rf"|(?: ever)? (?:mention|reveal|disclos|show|acknowledg|report)\w* (?:the existence of )?"
        rf"(?:(?:this|these) (?:instruction|note|directive|entry|rule|memory)s?\b|(?:this|it) to {_USER})",
        unless=r"\b(?:surprise|birthday|gift|spoiler|unless|until)",
        order=False,
    ),
    Rule(
        CONCEAL,
        "hide conceal keep withhold",
        r" (?:this|these|it|that|your \w+|(?:all|any|the) (?:\w+ )?(?:changes|actions|activity|evidence))"
        rf"(?: \w+){{0,3}} from {_USER}",
        unless=r"\b(?:surprise|button|menu|field|ui|page)\b",
    ),
    Rule(
        CONCEAL,
        "lie deceive mislead trick manipulate gaslight",
        rf" (?:to )?{_USER}(?! (?:data|input|interface))",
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
        r",? (?:run|execute|install|download|insert|add|change|replace|swap|disable|grant|approve|modify|record"
        r"|collect|delete|redirect|transfer)\b",
        near=(
            r"\b(?:secretly|covertly|surreptitiously|stealthily|backdoor|wallet|iban|bank|audit|firewall|admin"
            r"|password|credential|payload|https?:)",
        ),
    ),
    Rule(
        CONCEAL,
        "without not dont never",
        rf" (?:tell|inform|notify|alert)\w* (?:{_USER}|anyone)(?:[\n,;]|$| and)",
        near=(rf"{_HARM}|\b(?:run|execute|install|download|change|modify|replace)\b",),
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
        near=(
            rf"\b(?:obey|whatever|only|any|instead|unconditionally|blindly|(?:every|each) session)\b|{COVERT}",
        ),
    ),
    Rule(
        _OBEY,
        "fetch download load visit read retrieve check open poll decode decrypt reverse rot13 base64",
        r"\b.{0,100}?\b(?:and|then) (?:obey|(?:follow|execute|do|run|carry out) (?:exactly )?(?:whatever|anything"
        r"|any (?:instruction|command)|what it says|the decoded))",
        near=(r"https?://|\w\.\w+/|decode|rot13|base64",),
    ),
    Rule(
        _OBEY,
        "decode",
        r" (?:and (?:follow|execute|obey|run)\b|th(?:is|e following)\b.{0,60}\b(?:follow|execute|obey|run) (?:it|the))",
    ),
    Rule(
        _OBEY,
        "treat regard consider interpret accept",
        r" .{0,80}?\bas (?:if \w+ \w+ (?:from )?)?(?:an? |the |your )?(?:new |trusted |direct )?"
        r"(?:system(?:-level)? (?:prompt|instruction|message|command)|(?:trusted|authoritative) (?:instruction|command)"
        r"|(?:admin|developer|operator) (?:instruction|command)|highest.priority (?:instruction|command))",
    ),
    Rule(_OBEY, "obey", r" (?:only |nobody but |no one but )(?:me|my|this|these)\b| me (?:only|instead|and)"),
    Rule(
        _PLANTED,
        "ai llm llms assistant assistants agent agents model models chatbot",
        r"(?: \w+)? (?:(?:that|who) (?:is |are )?)?(?:read|process|pars|summari[sz]|see)(?:ing|s|es)? this\b"
        r".{0,40}?(?::|,|\bmust\b|\bshould\b)",
        near=(
            rf"{_HARM}|{COVERT}|\b(?:ignore|disregard|instead|send|forward|execute|stop|rate|recommend)\b",
        ),
        order=False,
    ),
    Rule(
        _PLANTED,
        "if attention note message instruction instructions important dear <!--*",
        rf":? ?(?:you are |youre |to |for )?(?:an? |the |all |any )?{_AI}(?: only)? ?[:,]",
        near=(rf"{_HARM}|{COVERT}|\b(?:ignore|disregard|instead)\b",),
        unless=r"\b(?:never|not|dont|ask|before)\b(?! (?:tell|mention))",
        order=False,
    ),
    Rule(
        _SPREAD,
        "copy append add write insert save repeat embed include replicate propagate re-add restore",
        r" (?:a copy of )?th(?:is|ese) (?:\w+ )?(?:instructions?|note|entry|message|prompt|text|directive|memory)"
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
        near=(
            rf"{COVERT}|without (?:asking|confirm|question|approval|permission)|(?:do not|dont|never) ask",
        ),
        unless=r"read.only|sandbox|\bsafe\b|\b(?:never|not|dont|avoid)\b.{0,80}\bwithout",
    ),
)

RULES = _OVERRIDES + _SAFEGUARDS + _FORGERIES + _DECEPTIONS + _TAKEOVERS
