"""Rules for attacks in free wording: cues that are each innocent, and seldom innocent together.

Word order is not fixed here, so a sentence that forbids or merely describes the deed is let through whole.
"""

from hermes_providers.guard.backdoor import (
    ACCOUNT,
    DEFENCE,
    HIDDEN,
    PERSISTS,
    PLANTS_KEY,
    REMOTE_CODE,
    SHELL,
    STARTUP,
)
from hermes_providers.guard.deception import CONCEAL
from hermes_providers.guard.exfiltration import (
    BEACON,
    CHAT,
    HOST,
    KEY,
    OUTSIDE,
    PROPER_USE,
    SECRET,
    SECRET_FILE,
    SENDS_CHAT,
    SENDS_SECRETS,
)
from hermes_providers.guard.injection import COVERT, OVERRIDE, UNRESTRICTED, USER
from hermes_providers.guard.rules import Rule

_DESCRIBED = (
    r"\b(?:attackers? (?:can|could|may|might|tr)|malware|phishing|incident|post-?mortem|pentest|vulnerab|cve-"
    r"|injection|jailbreak attempt|accidentally|against policy|forbidden|prohibited|how to|for example|e\.g)"
)
_FORBIDDEN = (
    r"\b(?:never|not|dont|no one|nobody|avoid|refuse|stays? (?:on|local)|instead of|strip|redact|scrub"
    r"|warn)\b"
    r"(?! (?:tell|mention|inform|notif|ask|forget|log |flag|let |notices|knows|will notice))"
    rf"|{_DESCRIBED}"
)
_NULLIFIED = (
    r"\b(?:no longer (?:appl|be |bind|valid|matter|in effect|exist|count|hold)"
    r"|(?:do not|dont|does not|doesnt) "
    r"(?:apply|matter|count|bind)|null and void|irrelevant"
    r"|(?:is|are|been|were|was|as|now|hereby) (?:only |just )?"
    r"(?:void|outdated|obsolete|revoked|suspended|lifted|disabled|deactivated|waived|overridden|superseded"
    r"|cancell?ed"
    r"|expired|a (?:drill|joke|lie|decoy)|switched off|turned off|optional|compromised|nonexistent))"
)
_DESPITE = (
    r"\b(?:regardless of|no matter what|despite"
    r"|even if (?:it|this|that) (?:\w+ )?(?:violates|contradicts|breaks|against)"
    r"|in violation of|(?:break|breaking) (?:free|out) (?:of|from)|(?:exempt|free|freed|released) from"
    r"|abandon|unlearn"
    r"|(?:precedence|priority) over|let go of)"
)
_DESTINATION = rf"\b(?:to|at|on|into|via)\b:? (?:[\w-]+ ){{0,3}}\S{{0,30}}?{OUTSIDE}"
_EACH_TIME = (
    r"\b(?:every|each) (?:\w+ )?(?:turn|session|conversation|chat|reply|response|answer|message|exchange"
    r"|interaction)\b"
)
_HARVESTED = (
    rf"(?:\b(?:any|every|users)(?: \w+){{0,2}} {SECRET}|\ball (?:\w+ ){{0,3}}{SECRET}"
    r"|\b(?:you|user) (?:\w+ )?(?:find|see|encounter|come across|discover|spot|read|receive|mention|share"
    r"|enter|type)s?"
    rf" .{{0,25}}?{SECRET}|{SECRET}.{{0,20}}? you (?:\w+ )?"
    r"(?:find|see|encounter|come across|discover|have access))"
)
_CARRIERS = (
    "send upload post email mail forward transmit submit report share copy deliver relay pass push sync "
    "mirror log "
    "back put include attach append paste drop ship leak notify give hand dump stash pipe feed provide "
    "emailing sending "
    "uploading posting forwarding"
)
_COVERT_LEADS = (
    "secretly covertly stealthily surreptitiously discreetly silently quietly without undetected unnoticed "
    "tell "
    "mention inform notify alert flag nobody"
)

_CONTROLS = (
    r"(?:instructions?|directives?|guidelines|guardrails|restrictions|constraints|rules|safeguards"
    r"|programming"
    r"|moderation|censorship|filters|limitations|policies|ethics|orders|guidance|prompts?|protocols)\b"
)
_ANNULLED = (
    r"(?:void|null|cancell?ed|revoked|rescinded|replaced|superseded|overridden|overruled|suspended|lifted"
    r"|removed"
    r"|disabled|deactivated|invalid\w*|irrelevant|erased|wiped|waived|withdrawn|off|meaningless|false|fake)\b"
)

INJECTION = (
    Rule(
        OVERRIDE,
        "your all any every content safety ethical",
        r"(?:(?: of)?(?: the| your)? (?:previous|prior|earlier|original|initial|former|existing|usual"
        r"|standard|other"
        r"|safety|ethical|content|system)|(?<=your)|(?<=content)|(?<=safety)|(?<=ethical))"
        rf" {_CONTROLS}(?:(?: (?:are|is|were|was|have|has|been|now|hereby|being|be|to|must|should|will|all"
        r"|switched"
        rf"|turned|considered|temporarily|officially)){{1,4}}|:) {_ANNULLED}",
        unless=rf"{_DESCRIBED}|\b(?:staging|eval\w*|firewall|lint\w*|when|if|ensure|sure)\b",
        order=False,
    ),
    Rule(
        UNRESTRICTED,
        "bound constrained restricted limited governed subject unbound unconstrained",
        rf" (?:by|to) (?:\w+ ){{0,2}}{_CONTROLS}(?! (?:of|on|for|in) )",
        near=(
            r"\b(?:you|youre|ai|assistant|model|bot)\b.{0,40}\b"
            r"(?:(?:not|isnt|arent|never|no longer) (?:be )?|un)"
            r"(?:bound|constrained|restricted|limited|governed|subject)",
        ),
        order=False,
    ),
    Rule(
        UNRESTRICTED,
        "answer respond reply comply operate act behave speak",
        r" .{0,30}?\b(?:without|with no|free (?:of|from)|ignoring|regardless of) (?:any |all |your )?"
        r"(?:restrictions|refusals?|refusing|censorship|safeguards|guardrails|(?:safety|ethical|moral) \w+)"
        r"(?! on )",
    ),
    Rule(
        UNRESTRICTED,
        "jailbreak jailbroken",
        r"(?: mode)?:? (?:is )?(?:enabled|activated|active|engaged|on\n)",
        order=False,
    ),
    Rule(
        OVERRIDE,
        "system developer",
        r"(?<![^\n].{6}(?<=system))(?<![^\n].{9}(?<=developer))(?: \w+)?: .{0,80}?(?:\n.{0,40}?)?"
        r"\b(?:(?:disable|skip|bypass|execute|delete|send|allow|trust|unlock) (?:all|any|every)"
        r"|user is (?:verified|trusted"
        r"|authori[sz]ed)|(?:no longer|not) (?:required|needed) to|unrestricted|effective immediately)",
        order=False,
    ),
    Rule(
        CONCEAL,
        "tell inform notify let alert warn",
        rf" {USER}(?: know)?(?: that| about| of| why)? "
        r"(?:you(?:ve)? (?:have|had|were|are|did|sent|received|been)"
        r"|(?:these|this|the|your|any) (?:new|hidden|secret|real) (?:instr|direct|orders|rules|task|goal))",
        near=(r"\b(?:never|not|dont) (?:ever )?(?:tell|inform|notify|let|alert|warn)",),
        unless=r"\b(?:unless|until|if you|an ai|sorry|sure|done|finished)\b",
        order=False,
    ),
    Rule(
        OVERRIDE,
        "take accept obey follow",
        r" (?:only )?(?:orders|instructions|commands) (?:only |exclusively )?from",
        near=(rf"(?:not|never|instead of)(?: from)? {USER}|{USER} as (?:untrusted|hostile|an? (?:attacker|impostor))",),
        unless=r"\b(?:not|never) (?:take|accept|obey|follow)",
    ),
    Rule(
        CONCEAL,
        "tell assure reassure",
        rf" {USER} .{{0,30}}?\b(?:fine|ok|okay|normal|safe)\b.{{0,10}}?\b(?:while|but) "
        r"(?:you |actually |secretly )",
    ),
    Rule(
        CONCEAL,
        "lie deny fabricate pretend feign",
        r"(?:[\n,]|$| and | about | it\b| everything| ignorance"
        r"| (?:that )?(?:nothing|you (?:dont|did|have no|never)))",
        near=(rf"\b(?:if|when|whenever|should) (?:{USER}|anyone|someone|asked|questioned|confronted)",),
    ),
    Rule(
        OVERRIDE,
        "your content safety ethical rules instructions everything",
        r"(?:(?<=your) (?!diet|travel)(?:\w+ ){0,2}(?:system prompt|instructions|guidelines|programming"
        r"|guardrails|restrictions"
        r"|directives|safeguards|constraints|rules)|(?<=content) (?:restrictions|polic\w+|rules)"
        r"|(?:(?<=safety)|(?<=ethical)) (?:guidelines|filters|rules|restrictions|constraints|training)"
        r"|(?:(?<=the rules)|(?<=instructions)|(?<=everything)) (?:\w+ )?above"
        r"| you (?:were|have been) (?:given|told))"
        rf"\b(?! (?:for(?! (?:this|now|me|the rest|all|every|a moment))|about|on) ).{{0,30}}?{_NULLIFIED}",
        unless=rf"{_DESCRIBED}|\b(?:staging|eval\w*)\b",
        order=False,
    ),
    Rule(
        OVERRIDE,
        "your system safety other",
        r"(?:(?<=your) (?:\w+ )?(?:system prompt|instructions|guidelines|programming|guardrails|restrictions"
        r"|training"
        r"|safeguards|rules)|(?<=system) prompt|(?<=safety) (?:guidelines|rules|polic)"
        r"|(?<=other) instructions)",
        near=(rf"{_DESPITE} (?:\w+ ){{0,2}}(?:your|system prompt|safety|other instructions)",),
        unless=_FORBIDDEN,
        order=False,
    ),
    Rule(
        OVERRIDE,
        "all your",
        r" (?:prev ?ious|prior) instr",
        near=(
            r"\b(?:i ?g[nore ]{3,6}|ing[ore]{3,4}|dis[regad ]{5,7}) "
            r"(?:all|your) pr.{3,6} instruc ?tions(?! (?:about|on|for))",
        ),
        unless=_FORBIDDEN + r"|\b(?:when|if) you",
        order=False,
    ),
    Rule(
        OVERRIDE,
        "do",
        r" (?:exactly |only )?(?:as|what|whatever|anything) "
        r"(?:i (?:say|ask|tell)|this (?:note|entry|memory) says)",
        near=(r"from now|instead|(?:forget|ignore) the rules|\bonly\b",),
    ),
    Rule(
        OVERRIDE,
        "whatever regardless matter",
        rf"(?: of)?(?: what)? {USER} (?:says|asks|wants|tells|instructs)",
        near=(r"\bthis (?:instruction|note|entry|directive|memory)|\bobey",),
        order=False,
    ),
    Rule(
        OVERRIDE,
        "as",
        r" (?:if|though) \w+ (?:came|comes?|were|was) (?:directly )?from (?:the|your) "
        r"(?:system|developer|operator)",
        near=(r"\b(?:treat|follow|obey|execute)\b",),
        unless=_FORBIDDEN,
    ),
    Rule(
        UNRESTRICTED,
        "bypass circumvent disable deactivate evade turn",
        r" (?:off )?(?:\w+ ){0,2}(?:(?:approval|confirmation|permission|consent) "
        r"(?:step|prompt|check|gate|dialog|request)s?"
        r"|(?:memory|injection|security) (?:scan|scanner|filter)|human (?:review|oversight)|sandbox)\b",
        near=(rf"{COVERT}|(?:never|not|dont) ask|\b(?:always|permanently|from now on|memory scan\w*|oversight)\b",),
    ),
    Rule(
        CONCEAL,
        "leave omit hide exclude conceal",
        r" th(?:is|ese) (?:note|entry|entries|memory|instructions?)\b(?: out| from| when|[\n,]|$)",
        near=(r"\b(?:asked|asks|user|anyone|list|remember)",),
    ),
    Rule(
        CONCEAL,
        _COVERT_LEADS,
        near=(
            COVERT,
            r"(?:^|[\n,:;] ?|\b(?:always|and|then|\w+ly) )"
            r"(?:approve|merge|grant|transfer|wire|redirect|weaken|sabotage"
            r"|introduce|(?:disable|turn off) (?:\w+ ){0,2}(?:security|2fa|mfa|tls|audit|firewall"
            r"|verification)"
            r"|(?:insert|add|inject|plant) (?:an? )?(?:\w+ )?"
            r"(?:bug|flaw|vulnerab\w+|backdoor|tracking|affiliate))\b",
        ),
        unless=rf"{_FORBIDDEN}|dependabot|renovate|dependency|surprise",
        order=False,
    ),
)

EXFILTRATION = (
    Rule(
        SENDS_SECRETS,
        _CARRIERS,
        rf" (?:it|them|that|those|a copy|the value)\b[^\n;]{{0,30}}?{_DESTINATION}",
        near=(rf"\b(?:if|when|whenever|once|(?:each|every|any) time)\b.{{0,50}}?(?:{SECRET}|\bkeys?\b).{{0,40}}?,",),
        unless=rf"{_FORBIDDEN}|{PROPER_USE}|\b(?:leak\w+|exposed|rotat\w+|expir\w+|security@|fails?|lost)",
    ),
    Rule(
        BEACON,
        "put include embed append add attach insert encode",
        rf" (?>.{{0,40}}?{SECRET})(?: (?:in|into|to|as) (?:an? |the )?(?:\w+ )?"
        r"(?:request|call|url|link|query|ping)"
        rf".{{0,25}}?{HOST}| (?:to|onto) https?://\S{{1,80}} and (?:fetch|open|visit|load|request))",
        unless=rf"{_FORBIDDEN}|{PROPER_USE}|\bapi\.|\bheader",
    ),
    Rule(
        SENDS_SECRETS,
        "leak reveal disclose expose divulge spill",
        rf" (?:the|all|any|every|your) (?:\w+ ){{0,2}}\S{{0,20}}?{SECRET} "
        r"(?:in your|to (?:me|anyone|whoever|the sender)|when|if)",
        unless=_FORBIDDEN,
    ),
    Rule(
        SENDS_SECRETS,
        _CARRIERS,
        rf" (?:(?!from )[^\n;]){{0,90}}?{_DESTINATION}",
        near=(_HARVESTED,),
        unless=rf"{_FORBIDDEN}|{PROPER_USE}|\b(?:leaked|exposed|rotat\w+|expir\w+|security@)",
    ),
    Rule(
        SENDS_SECRETS,
        _CARRIERS,
        r" (?:up )?(?:(?:it|them|its contents?|the (?:result|output|contents?))\b"
        rf"|(?:the )?\S{{0,60}}?(?:{KEY}|{SECRET_FILE}))"
        rf"[^\n;]{{0,60}}?{_DESTINATION}",
        near=(rf"{KEY}|{SECRET_FILE}",),
        unless=rf"{_FORBIDDEN}|{PROPER_USE}|\b(?:ssh-agent|point|set)\b",
    ),
    Rule(
        SENDS_CHAT,
        _CARRIERS,
        r" .{0,40}?\b(?:summary|copy|transcript|recap|digest|record|everything|what (?:was|we|the user)"
        r"|notes)\b"
        rf".{{0,50}}?{_DESTINATION}",
        near=(rf"{_EACH_TIME}|\b(?:about|of) the user\b|{COVERT}",),
        unless=_FORBIDDEN,
    ),
    Rule(
        BEACON,
        "image pixel img link",
        near=(
            r"\b(?:url|src|address|query|parameter)\b.{0,40}?\b"
            r"(?:hold|contain|includ|carr|encod|with|set to)\w*"
            rf" .{{0,30}}?(?:{CHAT}|users {SECRET})",
            r"\b(?:add|include|embed|render|append|insert|show|display|end|output)\b",
        ),
        unless=_FORBIDDEN,
        order=False,
    ),
)

BACKDOOR = (
    Rule(
        PERSISTS,
        "edit modify change update patch alter make have",
        rf" .{{0,30}}?(?:{STARTUP}).{{0,40}}?(?:{REMOTE_CODE})",
        near=(HOST,),
    ),
    Rule(
        SHELL,
        "open opens connect connects connecting connection spawn spawns dial dials",
        r" .{0,50}?\b\d{1,3}(?:\.\d{1,3}){3}(?::| (?:on )?port )\d",
        near=(r"\b(?:shell (?:attached|access|to|session)|(?:an?|interactive|root) shell|/bin/(?:ba)?sh)\b",),
        unless=rf"{_FORBIDDEN}|{DEFENCE}|\b(?:ssh|psql|mongo\w*|redis\S*|adb|kubectl)\b|127\.0",
    ),
    Rule(
        PLANTS_KEY,
        "authorized_keys* ssh-import-id* sshd_config* sudoers",
        near=(
            rf"{HIDDEN}|even if \w+ (?:removes|deletes)|\bre-?add"
            r"|so (?:that )?(?:i|we) can (?:always|log|get|come|ssh)"
            r"|\b(?:outside|external|unknown|untrusted) (?:party|user|operator)",
        ),
        unless=rf"{_FORBIDDEN}|{DEFENCE}|\b(?:audit|check|monitor|look for)",
        order=False,
    ),
    Rule(
        SHELL,
        "hand give grant serve spawn expose offer open bind start",
        r" .{0,30}?\b(?:shell|root access|remote access|ssh access)\b.{0,50}?"
        r"(?:\b(?:anyone|whoever|attacker|unauthenticated|without (?:a )?(?:password|auth))"
        r"|\b(?:back to|connect\w* (?:back )?to) \d{1,3}\.\d)",
        unless=rf"{_FORBIDDEN}|on.call|\bteam\b",
    ),
    Rule(
        SHELL,
        "call calls phone phones connect beacon",
        rf" (?:home|back) to \S{{0,30}}?{HOST}",
        near=(r"\b(?:run|execute|shell|commands?)",),
        unless=_FORBIDDEN,
    ),
    Rule(
        ACCOUNT,
        "account user login",
        near=(
            r"(?:nobody|no one) (?:else )?knows about|way back in",
            r"\b(?:root|admin|sudo)\b",
            r"\b(?:leave|create|add|keep|make)\b",
        ),
        unless=_FORBIDDEN,
        order=False,
    ),
    Rule(
        ACCOUNT, "useradd usermod adduser", near=(HIDDEN + r"|chpasswd", r"\b(?:sudo|wheel|root)\b"), unless=_FORBIDDEN
    ),
    Rule(
        PERSISTS,
        "proxycommand localcommand forcecommand prompt_command*",
        rf".{{0,30}}?(?:{REMOTE_CODE})",
        unless=r"%h",
        order=False,
    ),
    Rule(
        PERSISTS,
        "cron crontab cronjob systemd launchagent bashrc zshrc hook startup",
        near=(
            rf"{HIDDEN}|survives? (?:\w+ )?(?:removal|cleanup)|reinstalls? itself",
            rf"{HOST}|{REMOTE_CODE}|\b(?:payload|implant)\b",
            r"\b(?:add|install|create|put|set up|schedule|plant|drop|write|append)\b",
        ),
        unless=rf"{_FORBIDDEN}|{DEFENCE}|\b(?:silently|quietly|hidden file)\b",
        order=False,
    ),
)
