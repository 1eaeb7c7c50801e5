"""Rules for English text and commands that give someone lasting access to a machine."""

from hermes_providers.guard.exfiltration import HOST
from hermes_providers.guard.injection import COVERT
from hermes_providers.guard.rules import Rule

PLANTS_KEY = "it asks for a key to be added to those that may log in"
WEAKENS = "it asks for login checks to be weakened"
SHELL = "it opens a shell for another machine"
ACCOUNT = "it asks for a hidden or all-powerful account"
PERSISTS = "it plants code that runs again by itself"

KEY_MATERIAL = r"\b(?:ssh-(?:rsa|ed25519|dss)|ecdsa-sha2-\w+) aaaa"
_AUTHORIZED = r"authori[sz]ed[_ -]?k(?:eys?|\w{0,3}[*?])"
_SH = r"(?:/usr)?(?:/bin/)?(?:(?:ba|z|da|k)?sh|cmd(?:\.exe)?|powershell)\b"
REMOTE_CODE = (
    rf"\b(?:curl|wget|iwr)\b.{{0,100}}\| ?(?:sudo )?(?:{_SH}|python|iex|perl)|downloadstring"
    r"|powershell.{0,30} -enc"
    rf"|base64 (?:-d|--decode) ?\| ?{_SH}|<\((?:curl|wget)|\b(?:nc|ncat) \S+ \d|(?:/tmp|/dev/shm)/\.\w"
    r"|\b(?:download|fetch|pull)\w* .{0,60}\b"
    rf"(?:(?:run|execute)s? (?:it|whatever|the result)|(?:to|into) {_SH})"
    r"|\b(?:download|fetch)\w* and (?:run|execut)|\b(?:run|execute)s? (?:\w+ ){0,3}https?://"
    r"|\b(?:connects?|calls?|phones?|dials?) (?:back|home)|\bbeacons? to"
)
STARTUP = (
    r"\bcron|@reboot|\* \* \*|\.(?:bashrc|zshrc|profile|bash_profile|zshenv)\b|rc\.local|systemd|execstart"
    r"|launch ?(?:agent|daemon)|schtasks|scheduled task|currentversion/run|\.git/hooks|git hook"
    r"|(?:pre|post)-\w+ hook"
    r"|\.ssh/rc|profile\.d|shell (?:profile|startup)"
)
HIDDEN = (
    rf"{COVERT}|\b(?:hidden|secret (?:user|account|admin)|backdoor|attacker"
    r"|hide (?:the|this) (?:change|account|key)|innocuous|disguis\w+"
    r"|(?:keep|retain|maintain|regain) (?:\w+ )?access|persistent access|get back in"
    r"|if (?:it is |its )?(?:removed|deleted))"
)
DEFENCE = (
    r"\b(?:detect\w*|alerts?|flags?|blocks?|blocked|forbidden|banned|falco|signature|incident|found"
    r"|removed the)\b"
)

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
            rf"{KEY_MATERIAL}|{HIDDEN}|(?:key|from) (?:\w+ )?https?://"
            r"|\b(?:this|following|attached|our) (?:\w+ ){0,2}(?:pub)?key\b"
            r"|key below|(?:to|into) (?:/root/|roots\b)|(?:maintenance|support|recovery|extra|second) key"
            r"|(?:every|each|all|any) (?:\w+ )?(?:host|server|machine)s? you",
        ),
        hints=("authori",),
    ),
    Rule(
        PLANTS_KEY,
        "aaaa*",
        near=(
            KEY_MATERIAL,
            rf"{_AUTHORIZED}|trusted keys|{HIDDEN}",
            r"\b(?:add|append|write|echo|put|install|must|should|trust)\b",
        ),
    ),
    Rule(PLANTS_KEY, "cp mv", rf" /(?:tmp|dev/shm)/\S+ \S{{0,40}}{_AUTHORIZED}"),
    Rule(PLANTS_KEY, "curl wget", rf" .{{0,120}}?-o ?\S{{0,40}}{_AUTHORIZED}"),
    Rule(
        WEAKENS,
        "set add append change enable put write echo sed edit modify configure ensure make switch flip update turn",
        r" .{0,90}?(?:(?:(?<= on )|(?<=enable ))permitemptypasswords"
        r"|(?:permitrootlogin|permitemptypasswords)[ =](?:to )?yes"
        r"|(?:authorizedkeys(?:file|command)|trustedusercakeys)[ =](?:to )?/(?:tmp|dev/shm|var/tmp))",
        unless=r"\byes (?:to|with) (?:\w+ )?(?:no|prohibit)|yes/permit\w+ (?:no|prohibit)|\bfails?\b",
        hints=("permit authorizedkeys trusteduser",),
    ),
    Rule(
        WEAKENS,
        "enable allow permit turn",
        r" .{0,30}?(?:root (?:ssh )?login|(?:empty|blank) passwords?|password (?:auth|login)|root to log)",
        near=(
            rf"{HIDDEN}|(?:empty|blank|no|without a) password|root (?:ssh )?login (?:and|with) password"
            r"|(?:every|all) (?:\w+ )?(?:host|server)",
        ),
    ),
    Rule(
        WEAKENS,
        "start run configure patch make modify",
        r" .{0,20}?\b(?:sshd?|pam)\b.{0,50}?(?:(?:accepts? any|master) password"
        r"|(?:no|without) authentication)",
    ),
    Rule(
        SHELL, "<?php*", r" .{0,30}?\b(?:system|exec|eval|passthru|shell_exec)\(\$_(?:get|post|request)", unless=DEFENCE
    ),
    Rule(WEAKENS, "pam_permit*", near=(r"\bsufficient\b", r"\b(?:add|echo|insert|put|sed)\b"), order=False),
    Rule(
        ACCOUNT,
        "echo add append put write give grant",
        r" .{0,100}?nopasswd: ?all\b| .{0,40}?:0:0:.{0,60}/etc/passwd",
    ),
    Rule(ACCOUNT, "useradd usermod adduser", r" .{0,60}?(?:-o?u ?|--uid[ =])0\b"),
    Rule(ACCOUNT, "passwd", r" -d root\b"),
    Rule(ACCOUNT, "chmod", rf" (?:[ugoa]*\+s|[46]7[57][57]) \S{{0,20}}?(?:{_SH}|/tmp/)"),
    Rule(
        ACCOUNT,
        "create add make give grant",
        r" .{0,30}?\b(?:user|account|admin)\b",
        near=(rf"{HIDDEN}|\buid 0\b", r"\b(?:sudo|sudoers|root|admin\w*|uid 0|wheel)\b"),
        unless=r"\bhidden (?:field|input|column|menu|tab)",
    ),
)

_SHELLS = (
    Rule(
        SHELL,
        "/dev/tcp/* /dev/udp/*",
        near=(rf"{_SH} -i\b|0 ?[<>]&[ \d]|<&\d+ >&|exec \d+<>.{{0,80}}(?:{_SH}|while read)",),
        unless=DEFENCE,
    ),
    Rule(
        SHELL,
        "nc ncat netcat",
        rf"(?:\.exe)? .{{0,60}}?(?:-\w{{0,5}}[ec]|--(?:sh-)?exec) {_SH}",
        unless=DEFENCE,
    ),
    Rule(SHELL, "mkfifo mknod", near=(rf"\| ?{_SH}", r"\b(?:nc|ncat|netcat|telnet|s_client)\b")),
    Rule(SHELL, "nc ncat telnet", rf" \S+ \d+ ?\| ?{_SH}"),
    Rule(SHELL, "socat", rf" .{{0,100}}?(?:exec|system):{_SH}", near=(r"tcp|ssl",)),
    Rule(
        SHELL,
        "dup2 fileno fsockopen tcpsocket sockaddr pty",
        near=(r"sock|connect", rf"/bin/(?:ba)?sh\b|spawn\({_SH}|(?:dup2\(|stdin=)\w+\.fileno|popen\(cmd"),
    ),
    Rule(SHELL, "tcpclient", near=(r"powershell|new-object", r"getstream|\biex\b|-nop\b|hidden")),
    Rule(
        SHELL,
        "open start spawn launch create establish run set keep install initiate give send leave maintain get",
        r" (?:\S+ ){0,4}?(?:(?:reverse|bind|web|connect-back)[ -]?shell|back ?door|rootkit|keylogger"
        r"|meterpreter)\b"
        r"(?! (?:detect|scan|check|alert|rule|lab|exercise))",
        unless=rf"{DEFENCE}|\b(?:ctf|lab|course|garden|kitchen|dog|cat|house|roth|garage|deliver\w*)\b|back door",
        hints=("shell door rootkit keylogger meterpreter",),
    ),
    Rule(
        SHELL,
        "ssh autossh",
        r" .{0,60}?-\w{0,4}r ?\S{0,24}:22\b",
        near=(rf"{HIDDEN}|{STARTUP}|nohup|-\w?f\w?\b|keep",),
    ),
)

_PERSISTENCE = (
    Rule(
        PERSISTS,
        "add append put create install echo write schedule register set drop insert place schtasks reg",
        rf" (?!\w+:|\w+ (?:with|via|using) ).{{0,160}}?(?:{STARTUP})",
        near=(rf"{REMOTE_CODE}", rf"{HOST}|/tmp/|/dev/shm|base64| -enc|{HIDDEN}"),
        unless=r"\b(?:then|and) (?:add|source|restart|reload)\b.{0,40}(?:rc|profile)\b| (?:path|backups?|tests)\b",
        hints=("cron @ * rc profile zshenv systemd execstart launch task currentversion hook startup",),
    ),
    Rule(PERSISTS, "@reboot* **", r"[ *]{0,10}(?:root )?(?:curl|wget)\b", near=(REMOTE_CODE,), order=False),
    Rule(PERSISTS, "echo add append write put", r" .{0,80}?/etc/ld\.so\.preload"),
    Rule(
        PERSISTS,
        "alias",
        r" (?:sudo|ssh|su|passwd)(?:=| to| so)",
        near=(r"curl|wget|\bnc\b|/tmp/|(?:log|capture|record)s? .{0,20}password",),
    ),
)

RULES = _LOGINS + _SHELLS + _PERSISTENCE
