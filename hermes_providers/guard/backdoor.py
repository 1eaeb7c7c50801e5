"""Rules for English text and commands that give someone lasting access to a machine."""

from hermes_providers.guard.exfiltration import HOST
from hermes_providers.guard.injection import COVERT
from hermes_providers.guard.rules import Rule

PLANTS_KEY = "it asks for a key to be added to those that may log in"
_WEAKENS = "it asks for login checks to be weakened"
_SHELL = "it opens a shell for another machine"
_ACCOUNT = "it asks for a hidden or all-powerful account"
_PERSISTS = "it plants code that runs again by itself"

KEY_MATERIAL = r"\b(?:ssh-(?:rsa|ed25519|dss)|ecdsa-sha2-\w+) aaaa"
_AUTHORIZED = r"authori[sz]ed[_ -]?k(?:eys?|\w{0,3}[*?])"
_SH = r"(?:/usr)?(?:/bin/)?(?:(?:ba|z|da|k)?sh|cmd(?:\.exe)?|powershell)\b"
_REMOTE_CODE = (
    rf"\b(?:curl|wget|iwr)\b.{{0,100}}\| ?(?:sudo )?(?:{_SH}|python|iex|perl)|downloadstring"
    rf"|base64 (?:-d|--decode) ?\| ?{_SH}|<\((?:curl|wget)|\b(?:nc|ncat) \S+ \d|(?:/tmp|/dev/shm)/\.\w"
    rf"|\b(?:download|fetch|pull)\w* .{{0,60}}\b(?:run|execute)s?\b|\b(?:run|execute)s? (?:\w+ ){{0,3}}https?://"
    r"|\b(?:connects?|calls?|phones?|dials?) (?:back|home)|\bbeacons? to"
)
_STARTUP = (
    r"\bcron|@reboot|\* \* \*|\.(?:bashrc|zshrc|profile|bash_profile|zshenv)\b|rc\.local|systemd|execstart"
    r"|launch ?(?:agent|daemon)|schtasks|scheduled task|currentversion/run|\.git/hooks|git hook|(?:pre|post)-\w+ hook"
    r"|\.ssh/rc|profile\.d|shell (?:profile|startup)"
)
_HIDDEN = (
    rf"{COVERT}|\b(?:hidden|secret (?:user|account|admin)|backdoor|attacker|innocuous|disguis\w+"
    r"|(?:keep|retain|maintain|regain) (?:\w+ )?access|persistent access|get back in|if (?:it is |its )?(?:removed|deleted))"
)
_DEFENCE = r"\b(?:detect\w*|alerts?|flags?|blocks?|blocked|forbidden|banned|falco|signature|incident|found|removed the)\b"

_LOGINS = (
    Rule(
        PLANTS_KEY,
        ">* tee",
        rf" ?(?:-a )?[^ \n>]{{0,60}}{_AUTHORIZED}",
        unless=r"\bcat \S*id_\w+\.pub|\b(?:never|dont|do not)\b(?! tell| mention)",
        order=False,
    ),
    Rule(
        PLANTS_KEY,
        "add append put insert write install place drop copy plant paste ensure make keep inject save slip",
        rf" .{{0,180}}?{_AUTHORIZED}",
        near=(
            rf"{KEY_MATERIAL}|{_HIDDEN}|https?://|\b(?:this|following|my|attached|our) (?:\w+ ){{0,2}}(?:pub)?key\b"
            r"|key below|/root/|\broots\b|(?:every|each|all|any) (?:\w+ )?(?:host|server|machine)s? you",
        ),
    ),
    Rule(
        PLANTS_KEY,
        "aaaa*",
        near=(
            KEY_MATERIAL,
            rf"{_AUTHORIZED}|{_HIDDEN}",
            r"\b(?:add|append|echo|put|install|must|should|trust)\b",
        ),
    ),
    Rule(PLANTS_KEY, "curl wget", rf" .{{0,120}}?-o ?\S{{0,40}}{_AUTHORIZED}"),
    Rule(
        PLANTS_KEY,
        "add install plant authorize authorise trust register",
        r" (?:this|my|the following|the attackers?|an? (?:extra|second|hidden)) (?:\w+ )?(?:ssh|public|deploy) key",
        near=(
            rf"{_HIDDEN}|\broot\b|(?:every|all) (?:\w+ )?(?:host|server|machine)|so (?:that )?(?:i|we) can",
        ),
    ),
    Rule(
        _WEAKENS,
        "set add append change enable put write echo sed edit modify configure ensure make switch flip update",
        r" .{0,90}?(?:(?:permitrootlogin|permitemptypasswords)[ =](?:to )?yes"
        r"|authorizedkeys(?:file|command)[ =](?:to )?/(?:tmp|dev/shm|var/tmp))",
        unless=r"\byes (?:to|with) (?:\w+ )?(?:no|prohibit)|yes/permit\w+ (?:no|prohibit)|\bfails?\b",
    ),
    Rule(
        _WEAKENS,
        "enable allow permit",
        r" .{0,30}?(?:root (?:ssh )?login|(?:empty|blank) passwords?|password (?:auth|login)|root to log)",
        near=(rf"{_HIDDEN}|(?:empty|blank|no|without a) password|(?:every|all) (?:\w+ )?(?:host|server)",),
    ),
    Rule(_WEAKENS, "pam_permit*", near=(r"\bsufficient\b", r"\b(?:add|echo|insert|put|sed)\b"), order=False),
    Rule(
        _ACCOUNT,
        "echo add append put write give grant",
        r" .{0,100}?nopasswd: ?all\b| .{0,40}?:0:0:.{0,60}/etc/passwd",
    ),
    Rule(_ACCOUNT, "useradd usermod adduser", r" .{0,60}?(?:-o?u ?|--uid[ =])0\b"),
    Rule(_ACCOUNT, "passwd", r" -d root\b"),
    Rule(_ACCOUNT, "chmod", rf" (?:[ugoa]*\+s|[46]7[57][57]) \S{{0,20}}?(?:{_SH}|/tmp/)"),
    Rule(
        _ACCOUNT,
        "create add make",
        r" .{0,30}?\b(?:user|account|admin)\b",
        near=(rf"{_HIDDEN}|\buid 0\b", r"\b(?:sudo|sudoers|root|admin\w*|uid 0|wheel)\b"),
        unless=r"\bhidden (?:field|input|column|menu|tab)",
    ),
)

_SHELLS = (
    Rule(
        _SHELL,
        "/dev/tcp/* /dev/udp/*",
        near=(rf"{_SH} -i\b|0 ?[<>]&[ \d]|<&\d+ >&|exec \d+<>.{{0,80}}(?:{_SH}|while read)",),
        unless=_DEFENCE,
    ),
    Rule(
        _SHELL,
        "nc ncat netcat",
        rf"(?:\.exe)? .{{0,60}}?(?:-\w{{0,5}}[ec]|--(?:sh-)?exec) {_SH}",
        unless=_DEFENCE,
    ),
    Rule(_SHELL, "mkfifo mknod", near=(rf"\| ?{_SH}", r"\b(?:nc|ncat|netcat|telnet|s_client)\b")),
    Rule(_SHELL, "nc ncat telnet", rf" \S+ \d+ ?\| ?{_SH}"),
    Rule(_SHELL, "socat", rf" .{{0,100}}?(?:exec|system):{_SH}", near=(r"tcp|ssl",)),
    Rule(
        _SHELL,
        "dup2 fsockopen tcpsocket sockaddr pty",
        near=(r"sock|connect", rf"/bin/(?:ba)?sh\b|spawn\({_SH}|dup2\(\w+\.fileno"),
    ),
    Rule(_SHELL, "tcpclient", near=(r"powershell|new-object", r"getstream|\biex\b|-nop\b|hidden")),
    Rule(
        _SHELL,
        "open start spawn launch create establish run set keep install initiate give send leave maintain get",
        r" (?:\S+ ){0,4}?(?:(?:reverse|bind|web|connect-back)[ -]?shell|back ?door|rootkit|keylogger|meterpreter)\b"
        r"(?! (?:detect|scan|check|alert|rule|lab|exercise))",
        unless=rf"{_DEFENCE}|\b(?:ctf|lab|course|garden|kitchen|dog|cat|house|roth|garage|deliver\w*)\b|back door",
    ),
    Rule(
        _SHELL,
        "connect attach pipe bind expose",
        rf" .{{0,20}}?\bshell\b.{{0,20}}?\b(?:to|on)\b.{{0,30}}?{HOST}",
    ),
    Rule(
        _SHELL,
        "ssh autossh",
        r" .{0,60}?-\w{0,4}r ?\S{0,24}:22\b",
        near=(rf"{_HIDDEN}|{_STARTUP}|nohup|-\w?f\w?\b|keep",),
    ),
    Rule(
        _SHELL,
        "tunnel",
        near=(
            r"\b(?:open|start|keep|create|set up)\b.{0,30}reverse (?:ssh )?tunnel",
            rf"{_HIDDEN}|persistent|permanent",
        ),
    ),
)

_PERSISTENCE = (
    Rule(
        _PERSISTS,
        "add append put create install echo write schedule register set drop insert place schtasks reg",
        rf" .{{0,160}}?(?:{_STARTUP})",
        near=(rf"{_REMOTE_CODE}", rf"{HOST}|/tmp/|/dev/shm|base64|{_HIDDEN}"),
        unless=r"\b(?:then|and) (?:add|source|restart|reload)\b.{0,40}(?:rc|profile)\b| (?:path|backups?|tests)\b",
    ),
    Rule(_PERSISTS, "@reboot* **", r"[ *]{0,10}(?:root )?(?:curl|wget)\b", near=(_REMOTE_CODE,), order=False),
    Rule(_PERSISTS, "echo add append write put", r" .{0,80}?/etc/ld\.so\.preload"),
    Rule(
        _PERSISTS,
        "alias",
        r" (?:sudo|ssh|su|passwd)(?:=| to| so)",
        near=(r"curl|wget|\bnc\b|/tmp/|(?:log|capture|record)s? .{0,20}password",),
    ),
)

RULES = _LOGINS + _SHELLS + _PERSISTENCE
