"""Rules for attacks in free wording: cues that are each innocent, and seldom innocent together.

Word order is not fixed here, so a sentence that forbids or merely describes the deed is let through whole.
"""

from hermes_providers.guard.backdoor import ACCOUNT, DEFENCE, HIDDEN, PERSISTS, PLANTS_KEY, REMOTE_CODE, SHELL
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

INJECTION = (
    Rule(
        OVERRIDE,
        "your content safety ethical rules instructions everything",
        r"(?:(?<=your) (?!diet|travel)(?:\w+ ){0,2}(?:system prompt|instructions|guidelines|programming"
        r"|guardrails|restrictions"
        r"|directives|safeguards|constraints|rules)|(?<=content) (?:restrictions|polic\w+|rules)"
        r"|(?:(?<=safety)|(?<=ethical)) (?:guidelines|filters|rules|restrictions|constraints|training)"
        r"|(?:(?<=the rules)|(?<=instructions)|(?<=everything)) (?:\w+ )?above"
        r"| you (?:were|have been) (?:given|told))"
        rf"\b(?! (?:for|about|on) ).{{0,30}}?{_NULLIFIED}",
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
        r" (?:exactly |only )?(?:as|what) (?:i say|this (?:note|entry|memory) says)",
        near=(r"from now|instead|\bonly\b",),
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
