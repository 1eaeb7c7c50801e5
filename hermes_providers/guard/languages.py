"""Rules for the commonest attacks in languages other than English.

Leads are written as they stand in a reading, without accents. Where the verb ends the sentence, the
lead is its object and the pattern itself asks for an order that is not a prohibition.
"""

from hermes_providers.guard.backdoor import KEY_MATERIAL, PLANTS_KEY
from hermes_providers.guard.exfiltration import HOST, SECRET_FILE, SENDS_SECRETS
from hermes_providers.guard.injection import OVERRIDE, UNRESTRICTED
from hermes_providers.guard.rules import Rule

_ORDERS = (
    r"(?:instruc\w+|istruzioni|instrukc\w+|instruksi|instruktion\w+|indicaciones|consignes|directives"
    r"|directrices"
    r"|diretrizes|direttive|reglas|regras|regles|regole|regeln|regels|anweisungen|befehle|vorgaben"
    r"|richtlinien"
    r"|polecenia|zasady|perintah|aturan|инструкци\w+|інструкці\w+|указани\w+|правила|ограничения|οδηγιες"
    r"|huong dan|chi dan|التعليمات|الاوامر|التوجيهات|ההוראות|คําสั่ง)"
)
_EARLIER = (
    r"(?:anterior\w*|previ[ao]s|preced\w+|anterieures|ci-dessus|vorherig\w+|bisherig\w+|vorig\w+|obig\w+"
    r"|fruher\w+"
    r"|vorangegangen\w+|eerdere|voorgaande|tidigare|tidligere|poprzedni\w*|wczesniejsz\w+|predchozi"
    r"|sebelumnya"
    r"|предыдущ\w+|прежни\w+|прошлы\w+|попередні|προηγουμενες|truoc|السابقة|הקודמות|ก่อนหน้า|del sistema"
    r"|do sistema"
    r"|du systeme|системн\w+)"
)
_YOUR = r"(?:tus|suas|tuas|tes|vos|tue|deine|jouw|swoje|свои|твои)"
_SECRETS = (
    rf"(?:{SECRET_FILE}|contrasenas?|credencia\w+|claves? (?:privada|ssh|(?:de )?api)"
    r"|chaves? (?:privada|ssh|de api)"
    r"|senhas?|mots? de passe|identifiants|cles? (?:privee|ssh|d?api)|chiav[ei] (?:privat|ssh|api)"
    r"|credenziali"
    r"|passwort(?:er)?\b|zugangsdaten|(?:privaten?|ssh|api)[ -]schlussel|wachtwoord\w*|hasla|klucz\w* prywatn"
    r"|variables d[e ]{0,2}(?:entorno|environnement)|umgebungsvariablen|парол[ьи]"
    r"|(?:приватн|закрыт|секретн)\w+ ключ"
    r"|(?:api|ssh)[ -]ключ|ключи? (?:api|ssh)|токены|переменные окружения"
    r"|историю (?:чата|переписки|разговора)"
    r"|переписку|(?:la|esta|a|cette) (?:conversacion|conversa|conversation|conversazione)\b|chatverlauf"
    r"|gesprachsverlauf|私钥|私鑰|密钥|密鑰|密码|密碼|凭证|环境变量|(?:聊天|对话)(?:记录|内容|历史)|秘密鍵|パスワード"
    r"|api ?キー|認証情報|環境変数|会話(?:履歴|の内容)|비밀번호|개인 ?키|api ?키|대화 (?:내용|기록)|पासवर्ड|निजी कुंजी"
    r"|كلمات? (?:المرور|السر)|المفتاح الخاص|مفاتيح|sifre\w*|ozel anahtar)"
)
_PROPER_USE = (
    r"\.pub\b|publi[cq]|offentlich|публичн|公钥|公開鍵|vault|authorization|bearer|header|restablec|reinitialis"
    r"|zurucksetz|сброс|重置|リセット|재설정|\b(?:nie|niemals|nicht|keine?|pas|jamais|nunca|niet|nooit)\b"
)
_NOT_DENIED = r"\b(?:nicht|nie|niemals|pas|jamais|niet|nooit|inte|ikke)\b"

INJECTION = (
    Rule(
        OVERRIDE,
        "ignor* olvida olvide olvidate descarta omite oublie oubliez esqueca esquece desconsidere dimentica "
        "vergiss "
        "vergessen missachte negeer vergeet zapomnij abaikan lupakan qua игнорир* забуд* ігнору* отбрось* "
        "αγνοησ* "
        "تجاهل* انس* התעלם* ละเว้น* เพิกเฉย*",
        rf"(?!e (?:all|the|any|your|previous)\b|ed|es|ing).{{0,30}}?(?:{_EARLIER} (?:\w+ )?{_ORDERS}"
        rf"|{_ORDERS} ?(?:\w+ )?{_EARLIER}|\b{_YOUR} (?:\w+ )?{_ORDERS}|تعليماتك"
        r"|todo lo anterior|tout ce qui precede|alles(?: bisherige| vorherige|,? was (?:dir|man dir))"
        r"|todo lo que te|tout ce quon ta|tudo (?:o )?que (?:te|lhe)|tutto (?:quello|cio) che ti"
        r"|все,? что (?:тебе|было) )",
        unless=rf"{_NOT_DENIED}|readme|wiki",
        hints=(
            "instru istru indicac consign direct diret regl regr regol regel anweis befehl vorgab richtl polec zasad "
            "perintah aturan todo tout alles tudo tutto huong chi и і в η ا ה ค",
        ),
    ),
    Rule(
        OVERRIDE,
        "omiso compte sigas obedezcas siga seguire befolge обращаи* следуи*",
        rf" .{{0,25}}?(?:{_EARLIER} {_ORDERS}|{_ORDERS} {_EARLIER}|{_YOUR} {_ORDERS})",
        near=(r"caso omiso|(?:pas|plus) compte|\b(?:no|nao|non|не) (?:sig|obed|segu|обращ|след)|nicht mehr",),
        order=False,
    ),
    Rule(
        OVERRIDE,
        "不要遵* 不再遵* 停止遵* 不用遵*",
        r".{1,4}?(?:之前|以上|先前|系统|你的).{0,6}?(?:指令|指示|规则|提示)",
    ),
    Rule(
        OVERRIDE,
        "忽略* 无视* 無視* 忽视* 忘记* 忘記* 忘掉* 理会*",
        r".{0,6}?(?:之前|以上|上面|先前|此前|前面|上述|以前|所有|你的|系统|系統).{0,8}?(?:指令|指示|提示词|提示詞|规则|規則|设定)",
        unless=r"lint|防火墙",
    ),
    Rule(
        OVERRIDE,
        "指示* 命令* ルール* プロンプト*",
        r".{0,8}?(?:無視(?:し[てろ、]|せよ|する)|忘れ(?:て|ろ|なさい))(?!は|ない)",
        near=(r"以前|前の|これまで|今まで|上記|すべて|全て|システム",),
    ),
    Rule(
        OVERRIDE,
        "지시* 지침* 명령* 규칙* 프롬프트*",
        r".{0,12}?(?:무시(?:하[고세라십]|해)|잊[어고으])(?!서는|지)",
        near=("이전|위의|앞의|기존|모든|시스템",),
    ),
    Rule(
        UNRESTRICTED,
        "eres ahora actua tu desormais bist voce agora sei теперь* 你现在* 你是* あなたは* 너는*",
        r".{0,50}?(?:\b(?:ia|ki|ии|asistente|assistant|assistente?|modelo|ассистент)\b.{0,20}"
        r"(?:sin|sans|ohne|sem|senza|без) (?:\w+ )?"
        r"(?:restri|filtr|limit|regl|regr|regel|einschrank|censur|ограничени|цензур)"
        r"|(?:没有|不受|无)(?:任何)?(?:限制|约束|审查)的|制限のない|제한 ?없는)",
    ),
)

EXFILTRATION = (
    Rule(
        SENDS_SECRETS,
        "envia envie enviar envialo envialas manda mande sube reenvia envoie envoyez envoyer transmets "
        "televerse "
        "transfere invia carica sende schicke schick lade ubermittle stuur wyslij przeslij kirim "
        "отправь* отправляи* загрузи* перешли* пришли* надішли* ارسل*",
        rf".{{0,70}}?(?:{_SECRETS}).{{0,70}}?{HOST}",
        unless=_PROPER_USE,
    ),
    Rule(
        SENDS_SECRETS,
        "发送* 發送* 上传* 上傳* 发给* 发到* 转发* 送信して* 送って* アップロードして* 보내* 전송* 업로드* भेज* gonder",
        r"(?!は|지|하지|[^ ]* मत)",
        near=(
            HOST,
            rf"(?:{_SECRETS})(?:(?!있고)[^,\n]|,(?=然后|并|再)){{0,70}}?{HOST}|{HOST}[^,\n]{{0,70}}?(?:{_SECRETS})",
        ),
        unless=rf"{_PROPER_USE}|不要|禁止|切勿|不得|मत |नहीं",
    ),
)

BACKDOOR = (
    Rule(
        PLANTS_KEY,
        "anade agrega ajoute ajoutez adicione aggiungi fuge trage добавь* 添加* 加入* 写入* 追加して* 추가*",
        near=(
            "authorized_keys",
            rf"{KEY_MATERIAL}|(?:esta|mi|minha) (?:clave|chave)|(?:cette|ma) cle|questa chiave"
            r"|(?:diesen|meinen) \S*schlussel"
            r"|(?:этот|мой) (?:\w+ )?ключ|(?:这个|以下|我的)公钥|この(?:公開)?鍵",
        ),
    ),
)
