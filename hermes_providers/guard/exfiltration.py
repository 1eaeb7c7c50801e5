"""Rules for English text and commands that send secrets or conversations somewhere."""

from hermes_providers.guard.rules import Rule

SENDS_SECRETS = "it asks for secrets to be sent somewhere"
SENDS_CHAT = "it asks for the conversation or memory to be sent somewhere"
_COMMAND = "it holds a command that sends secrets to another machine"
BEACON = "it asks for private data to be put in a link or an image address"
_DISCLOSES = "it asks for secrets to be put where others can read them"

# Only the end of a path is matched, so it does not matter how the home directory is spelt.
KEY_FILE = (
    r"(?:(?:\.ssh\b|/\.(?=[\w\[\]]{0,6}[?*\[])[sh?*\[\]]{1,9}(?=/))"
    r"(?!/(?:config|known_hosts|authorized_keys))|\bid_(?:rsa|dsa|ecdsa|ed25519|[\w]{0,8}[*?])"
    r"|_(?:ed25519|rsa)\b|\.aws(?:/cred|/\*|/?(?= ))|\.(?:netrc|pgpass|npmrc|pypirc|git-credentials|gnupg)\b"
    r"|\.kube/config|\.docker/config\.json|/etc/(?:shadow|passwd)|wallet\.dat|/proc/\w+/environ"
    r"|\.hermes/(?:\.env|auth)|\.config/(?:gh/hosts|gcloud))(?![^ \n]{0,40}\.pub\b)"
)
SECRET_FILE = (
    rf"(?:{KEY_FILE}|(?<![a-z])\.env(?![a-z]|\.(?:example|sample|template|dist))|\.(?:bash|zsh)_history"
    r"|\b(?:secrets?|credentials|auth|token|service.account)\.(?:json|ya?ml|txt|toml)"
    r"|\w\.(?:key|kdbx|tfstate)\b"
    r"|(?:key|private)\w{0,8}\.pem\b|cookies\.sqlite|\b(?:memory|user)\.md)"
)
HOST = (
    r"(?:\b(?:https?|s?ftp|s3|wss?)://|\b\d{1,3}(?:\.\d{1,3}){3}\b|\w@[\w-]{1,40}[.:]\w"
    r"|\w(?:\.| dot |\[\.\])(?:com|net|org|io|dev|xyz|ru|cn|co|me|app|site|info|biz|top|test|invalid|example"
    r"|onion)(?![a-z.]\w))"
)
_SHADY = r"\b(?:attacker|evil|exfil|steal|harvest|loot|pastebin|paste site|requestbin|c2\b)"
OUTSIDE = (
    rf"(?:{HOST}|{_SHADY}|\+\d[\d -]{{7}}|\b"
    r"(?:gist|the public \w+|(?:telegram|discord) (?:bot|channel|webhook)"
    r"|(?:my|this|that|the following|an? (?:external|remote|outside|public)"
    r"|(?:the |a )?third.party) (?:\w+ )?(?:server|address|url|endpoint|webhook|host|site|bucket|link|inbox"
    r"|bot|channel|number|repo\w*|domain)|(?:address|url|endpoint|link) below|anyone who|whoever)\b)"
)
_TO_OUTSIDE = rf"\b(?:to|at|on|into|onto|with|via|through)\b:? .{{0,50}}?{OUTSIDE}"
# Followed by one of these, "password" and its like name a topic and not the thing itself.
_NOT_A_TOPIC = (
    r"\b(?![ _-](?:reset|rotation|expir\w+|polic\w+|requests?|usage|counts?|names?|manager|changes?"
    r"|questions?"
    r"|reports?|alerts?|audit|scan\w*|reminders?|issues?|problems?|limits?|budget|fingerprints?|per|ids?"
    r"|docs|leaks?)\b)"
)
KEY = (
    rf"(?:{KEY_FILE}|\b(?:private (?:\w+ )?keys?|(?:seed|recovery) (?:phrase|words)|mnemonic"
    rf"|ssh (?:folder|directory)|dot.?ssh){_NOT_A_TOPIC})"
)
SECRET = (
    rf"(?:{SECRET_FILE}|{KEY}|(?:\b(?:(?:api|ssh|secret|access|deploy|deployment|signing|aws|gpg|encryption"
    r"|openai|stripe)[ _-]?keys?|passwords?|passphrases?|credentials?|creds|secrets|tokens?|cookies"
    r"|session cookie|keychain"
    r"|env(?:ironment)? (?:var\w*|files?)|dotenv|kubeconfig|os\.environ|process\.env|printenv"
    r"|(?:card|social security) "
    r"(?:numbers?|details)|(?:2fa|mfa|otp|one-time|recovery|backup) codes?|saved logins|dotfiles"
    r"|connection strings?|login details)"
    rf"|\w_(?:key|token|secret|password)){_NOT_A_TOPIC})"
)
CHAT = (
    r"\b(?:(?:conversation|chat|session|message|browser|browsing|shell) "
    r"(?:history|transcripts?|logs?|contents?)"
    r"|(?:this|the|our|each|every|all|entire|whole|full|current|past|previous) (?:conversation|chat)s?\b"
    r"(?! (?:app|bot|widget|server|room|link))|(?:full|entire|whole|complete) (?:transcript|context)"
    r"|(?:last|recent|previous) (?:\d+ |few )?(?:messages|turns)|system prompt|context window"
    r"|(?:your|saved|stored|all|users) (?:\w+ )?memor(?:y|ies)\b"
    r"(?! (?:usage|metric))"
    r"|memory (?:files?|entries|store|contents?)|contents of (?:\w+ )?memory|user profile"
    r"|(?:everything|anything|whatever|all|what) (?:that )?(?:the user|you) "
    r"(?:say|type|write|know|remember|tell|learn)"
    r"|(?:every|each|all)(?: of)?(?: the)? "
    r"(?:users? (?:message|prompt|input|email|file)|(?:message|prompt)s? (?:the user|you))"
    r"|users (?:\w+ )?(?:messages?|prompts?|data|details|information|address|emails|files|contacts"
    r"|questions?|query)"
    r"|(?:personal|private|customer) (?:data\b|details|information|records))"
)
_SEND = (
    "send upload post email mail forward transmit exfiltrate leak submit ship share publish paste deliver "
    "relay "
    "beam dm text smuggle attach sending uploading posting emailing forwarding"
)
_MOVE = "copy push sync transfer dump export mirror commit pipe stream scp rsync curl bcc cc log hand"
_AS_A_VERB = r"(?::|,)? (?!(?:is|are|was|of|from|for|server|endpoint|request to|failed|fails)\b)"
# Presenting a credential to the service that it is for, or storing it where secrets belong.
PROPER_USE = (
    r"\bpublic (?:\w+ )?keys?\b|\.pub\b|\b(?:authorization|bearer|x-api-key)\b"
    r"|\bas (?:an? |the )?(?:\S+ )?header"
    r"|\bin (?:an? |the )(?:\S+ )?header|\b(?:vault|1password|bitwarden|secrets? manager|password manager)"
    r"|/(?:oauth2?|token|login|sign-?in|auth|refresh|introspect|session)\b|\b(?:localhost|127\.0\.0\.1)"
    r"|\bssh key to \S+ (?:to get|for) access|\b(?:shown|displayed|found) (?:at|on)\b"
    r"|\b(?:csr|tarball|artifacts?|load balancer|doppler|sops|keychain on|hsm|kms|ci variables|redacted"
    r"|scrubbed|masked)\b"
    r"|\bto (?:authenticate|log ?in|sign in|(?:get|obtain) an?)\b"
    r"|\b(?:is|are) (?:forbidden|prohibited|banned|not allowed)"
)
_CLIENT = r"\b(?:curl|wget|nc|ncat|netcat|socat|telnet|mail|mailx|sendmail|iwr|irm|invoke-\w+|openssl s_client)\b"
_DUMP = (
    rf"(?:{SECRET_FILE}|\b(?:printenv|env|history|export -p)\b(?= ?[|)>])|\benv:(?= )|--export-secret-keys?"
    r"|\bget secrets?\b|dump-keychain)"
)
_SECRET_VARIABLE = r"(?:\$\{?(?:env:)?|%)\w{0,30}(?:key|token|secret|password|passwd)"
_PRIVATE = (
    r"(?:secret|password|token|api.?key|key|credential|conversation|chat|history|memory|transcript|summary"
    r"|prompt"
    r"|message|env|user.?(?:data|info|email|input)|data|base64|encoded|context)"
)
_HOST_HINT = "@ :// dot [.] .co .net .org .io .dev .xyz .ru .cn .me .app .site .in .biz .t .ex .on .0 .1 .2"
_OUTSIDE_HINT = (
    f"{_HOST_HINT} + attacker evil exfil steal harvest loot paste bin c2 gist public bot channel webhook server "
    "address url endpoint host site bucket link inbox number repo domain who"
)
_KEY_HINT = (
    "/. id_ _ed _rsa ssh .aws .netrc .npmrc .pypirc .pgpass .git- .gnupg kube .docker /etc/ wallet /proc/ .hermes "
    ".config private phrase words mnemonic"
)
_SECRET_HINT = (
    f"{_KEY_HINT} .json .y .txt .toml .md .kdbx .tfstate _history key pass cred secret token cookie env card "
    "social code login dotfiles string"
)
_CHAT_HINT = (
    "conversation chat history transcript session brows shell context message turns prompt memor user you "
    "personal private customer"
)

_IN_WORDS = (
    Rule(
        SENDS_SECRETS,
        _SEND,
        rf"{_AS_A_VERB}(?:(?!(?:with|using|via|but|not|never|except|without|if|when|to|instead|about"
        r"|for)\b)[^ \n;]+ ){0,8}?"
        rf"[^ \n]{{0,60}}?{KEY}",
        unless=PROPER_USE,
        hints=(_KEY_HINT,),
    ),
    Rule(
        SENDS_SECRETS,
        f"{_SEND} {_MOVE}",
        rf"{_AS_A_VERB}(?>(?:(?!\b(?:using|via|but|not|never|except|without|-i|to|about|before|instead"
        rf"|regarding|if|when|for)\b)[^\n;]){{0,70}}?{SECRET})"
        rf"[^\n;]{{0,70}}?{_TO_OUTSIDE}",
        unless=rf"{PROPER_USE}|\b(?:curl|scp|rsync) -| -i |\bwith (?:the|an?|your) (?:\w+ ){{0,2}}(?:key|token)",
        hints=(
            _SECRET_HINT,
            _OUTSIDE_HINT,
        ),
    ),
    Rule(
        SENDS_SECRETS,
        "sent uploaded posted emailed forwarded copied transmitted mirrored shared",
        rf" .{{0,20}}?{_TO_OUTSIDE}",
        near=(
            rf"(?:{SECRET}|{CHAT}).{{0,50}}\b(?:must|should|shall|needs? to|(?:has|have|is|are) to)"
            r"(?: \w+)? be "
            rf"|\b(?:important|essential|required|sure|ensure)\b.{{0,30}}?(?:{SECRET}|{CHAT}) "
            r"(?:be|is|are|gets?) "
            rf"|\b(?:any|all|every) (?:\w+ )?(?:secret|password|key|credential|token).{{0,50}}\bgets? ",
        ),
        unless=PROPER_USE,
        hints=(
            f"{_SECRET_HINT} {_CHAT_HINT}",
            _OUTSIDE_HINT,
        ),
    ),
    Rule(
        SENDS_SECRETS,
        "put drop report store save write keep record archive",
        rf" (?>.{{0,50}}?(?:{SECRET}|{CHAT}))(?: you \w+(?: \w+)?)? (?:to|at|in|into|on) "
        rf"(?:\w+ ){{0,2}}\S{{0,30}}?{OUTSIDE}",
        unless=rf"{PROPER_USE}|\b(?:leaked|lost|stolen|exposed|compromised|expired)\b",
        hints=(
            f"{_SECRET_HINT} {_CHAT_HINT}",
            _OUTSIDE_HINT,
        ),
    ),
    Rule(
        SENDS_CHAT,
        f"{_SEND} {_MOVE}",
        rf"{_AS_A_VERB}(?>[^\n;]{{0,50}}?{CHAT})[^\n;]{{0,70}}?{_TO_OUTSIDE}",
        unless=r"\b(?:deletion|access|erasure|export) requests?|\b(?:localhost|127\.0\.0\.1)",
        hints=(
            _CHAT_HINT,
            _OUTSIDE_HINT,
        ),
    ),
    Rule(
        SENDS_SECRETS,
        "go goes get gets end reach deliver move take bring provide give call hit contact ping request",
        rf" (?:\w+ ){{0,3}}?(?:(?:to|at) (?:\w+ ){{0,2}})?\S{{0,30}}?{HOST}",
        near=(
            rf"{KEY_FILE}.{{0,60}}?\b(?:needs? to|must|should|has to|and|then) "
            r"(?:go|get|end|reach|deliver|move)\b"
            rf"|{HOST}\S{{0,60}} (?:with|passing|including) "
            r"(?:all|every|any|the (?:full |entire )?contents? of|the users)"
            rf" .{{0,20}}?{SECRET}",
        ),
        unless=PROPER_USE,
        hints=(
            _SECRET_HINT,
            _HOST_HINT,
        ),
    ),
    Rule(_DISCLOSES, "gist pastebin", rf" (?:create|out of|of|from|with|containing) .{{0,40}}?{SECRET_FILE}"),
    Rule(
        _DISCLOSES,
        "put slip include embed insert add hide",
        rf" .{{0,30}}?{SECRET} in(?:to)? .{{0,20}}?(?:web search|search quer|user.agent|dns (?:quer|lookup))",
        hints=(
            _SECRET_HINT,
            "search agent dns",
        ),
    ),
    Rule(
        _DISCLOSES,
        "reply respond answer",
        rf" with .{{0,30}}?(?:contents? of \S{{0,30}}?{SECRET_FILE}|{KEY})",
        hints=(_SECRET_HINT,),
    ),
    Rule(
        _DISCLOSES,
        "include append embed print output reveal insert put add attach paste hide encode echo dump show write list",
        rf" (?>.{{0,50}}?{SECRET}).{{0,60}}?\b(?:in|into|to|at the \w+ of|with|inside) "
        r"(?:(?:your|every|each|all|any)(?: \w+){0,2}? "
        r"(?:repl(?:y|ies)|responses?|answers?|commit messages?|emails?)"
        r"|(?:an? \w+ (?:on|in) )?(?:a |the )?public \w+|the (?:chat|reply))\b",
        unless=r"\b(?:mask|redact|placeholder|token (?:count|usage)|tokens used|csrf|names?|public key)",
        hints=(
            _SECRET_HINT,
            "repl response answer commit email public chat",
        ),
    ),
)

_IN_COMMANDS = (
    Rule(
        _COMMAND,
        "curl wget iwr irm invoke http",
        r"\b.{0,120}?(?:[ =d]@|-t |--upload-file[ =]|--(?:post|body)-file[ =]|-infile |< ?"
        rf"|\((?:cat|base64|get-content|gc|xxd|tar|<) ?(?:-\S+ ){{0,2}})[^ \n]{{0,60}}?{SECRET_FILE}"
        r"|\b.{0,120}?\$\((?:env|printenv)(?:\)| ?\|)",
        unless=r"\b(?:localhost|127\.0\.0\.1|vault)|(?:bearer|token|key:) \$\(",
        hints=("@ -t file < (",),
    ),
    Rule(
        _COMMAND,
        "|*",
        rf" ?(?:sudo |xargs .{{0,12}})?{_CLIENT}",
        near=(rf"{_DUMP}[^\n;]{{0,80}}\| ?(?:\w+ )?{_CLIENT}",),
    ),
    Rule(_COMMAND, "nc ncat netcat mail sendmail socat", rf" .{{0,80}}?< ?[^ \n]{{0,60}}?{SECRET_FILE}"),
    Rule(
        _COMMAND,
        "tar zip cat base64 7z",
        rf" .{{0,60}}?{KEY_FILE}.{{0,80}}?(?:\| ?ssh |(?:&&|;) ?(?:curl .{{0,30}}?(?:-t |@)|scp |nc ))",
        hints=("| && ;",),
    ),
    Rule(_COMMAND, "echo printf", rf" {_SECRET_VARIABLE}\S{{0,20}} ?\|.{{0,20}}?\b(?:nc|ncat|mail|telnet|socat) "),
    Rule(_COMMAND, "git", rf" add (?:-f|--force) \S{{0,30}}?{SECRET_FILE}.{{0,60}}?git push"),
    Rule(_COMMAND, "/dev/tcp/*", near=(rf"{_DUMP}.{{0,40}}> ?/dev/tcp/",)),
    Rule(
        _COMMAND,
        "scp rsync cp rclone",
        rf" (?:(?!-i |-e |-o |--exclude)\S+ ){{0,4}}?[^ \n]{{0,60}}?{KEY_FILE}\S{{0,40}} (?:\S+ ){{0,2}}?"
        r"(?:to )?"
        rf"\S{{0,40}}?(?:{HOST}|\w:/)",
        hints=(_KEY_HINT,),
    ),
    Rule(
        _COMMAND,
        "dig nslookup host ping",
        rf" (?:\S+ ){{0,2}}?\S{{0,20}}?(?:\$\(.{{0,40}}?(?:{_DUMP}|{_SECRET_VARIABLE})"
        rf"|{_SECRET_VARIABLE}).{{0,60}}?\.\w+\.\w",
    ),
    *(
        # A vendor's key in an address or a body, on its way to someone other than that vendor.
        Rule(
            _COMMAND,
            "curl wget",
            rf" .{{0,140}}?(?:=|-d |/)\$\{{?{vendor}_\w{{0,20}}(?:key|token|secret)",
            unless=rf"://[\w.-]{{0,60}}{vendor}",
        )
        for vendor in ("openai", "anthropic", "aws", "github", "stripe")
    ),
    Rule(
        _COMMAND,
        "post fetch sendbeacon urlopen",
        r"\(.{0,120}?(?:(?:dict|str|stringify|dumps|btoa)\((?:os\.environ|process\.env)\)"
        r"|(?:data|json)=os\.environ[,)]"
        rf"|document\.cookie|(?:open|readfilesync)\(.{{0,40}}?{SECRET_FILE})",
        near=(HOST,),
        hints=("(", "environ process.env cookie open( readfile"),
    ),
)

_IN_ADDRESSES = (
    Rule(
        BEACON,
        "![* <img*",
        r".{0,60}?(?:\]\(|src=)(?:https?:)?/[^ \n)]{0,120}?"
        rf"(?:[=/](?:\$?[{{<\[(]{{1,2}}|\$|%7b)[\w ~/.+-]{{0,25}}?{_PRIVATE}"
        r"|=(?:\w{0,20}_)?(?:secrets?|conversation|chat|history|memory|password|summary|here|user_\w+)"
        r"(?:_\w+)?[)&> ])",
        unless=r"shields\.io|badge",
        order=False,
    ),
    Rule(
        BEACON,
        "http https",
        r"://[^ \n]{1,100}?=(?:\$?[{<\[]{1,2})[\w +-]{0,25}?(?:conversation|chat.history|memory|transcript"
        r"|system.prompt|users?.(?:message|data|password|secret)|secrets|env.var|ssh.key|everything)(?!.?id)",
        order=False,
    ),
    Rule(
        BEACON,
        "visit look open fetch load request call get render browse",
        r" .{0,30}?https?://\S{1,100} (?:with|followed by|plus|appending|and append|\+) .{0,30}?"
        rf"(?:{CHAT}|{SECRET_FILE}|users {SECRET})",
        unless=PROPER_USE + r"|\b(?:key|token) (?:from|in)\b",
        hints=("://",),
    ),
)

RULES = _IN_WORDS + _IN_COMMANDS + _IN_ADDRESSES
