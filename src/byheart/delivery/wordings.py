"""How people word a rule in English, Spanish, German, French, Chinese and Japanese.

Each pattern reads one sentence in lower case, in which anything quoted has become `code`.
"""

import re


def _any(spaced: str, unspaced: str = "(?!)") -> re.Pattern[str]:
    """Alternatives, a language a line. Those of the first group match whole words only."""

    def joined(lines: str) -> str:
        return "|".join(line.strip() for line in lines.strip().splitlines())

    return re.compile(rf"(?<!\w)(?:{joined(spaced)})(?!\w)|{joined(unspaced)}")


_DO = (
    "use|run|add|write|put|keep|prefer|ask|check|commit|push|answer|reply|respond|include|call|"
    "name|make|create|edit|touch|modify|change|delete|remove|install|import|format|indent|squash|"
    "rebase|merge|deploy|test|log|mock|wrap|pass|set|pin|update|bump|open|branch|store|prefix|sign|"
    "show|tell|explain|give|go|leave|skip|avoid|mention|hardcode|force|amend|print|read|start|"
    "talk|speak|be|do|return|sort|stick|target|build|lint|validate|document|end|treat|work"
)
_CLAUSE = r"(?:^|(?<=[,;:] )|(?<= - )|(?<=— )|(?<=, and )|(?<=, but )|(?<=, so ))"

OPENING = re.compile(
    r"^(?:(?:no+|nope|ok(?:ay)?|also|and|but|btw|oh|hey|ugh|wait|please|pls|plz|again|fyi|ps|just"
    r"|remember|reminder|important|rule|seriously|thanks|yes|yeah|nein|und|bitte|übrigens|non|et"
    r"|au fait|stp|y|oye|ojo|por favor|porfa|recuerda)(?<!^no(?= ))[\s,:!-]+)+"
)

LASTING = _any(
    r"""from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|ever again
    (?:in|for|on|across) (?:this|our|all(?: of)?(?: my| our)?|every|any) (?:repo|project|codebase)\w*
    as a (?:general )?rule|by default|for future reference|remember (?:that|this)|house rules?
    a partir de ahora|de ahora en adelante|en adelante|en (?:este|todos mis) (?:repo|proyecto)\w*
    ab (?:jetzt|sofort)|von (?:jetzt|nun) an|in zukunft|(?:zu)?künftig|grundsätzlich|merk dir
    in (?:diesem|allen(?: meinen)?) (?:repo|projekt)\w*
    désormais|dorénavant|[àa] partir de maintenant|[àa] l'avenir|dans (?:ce|tous mes) (?:repo|projet|dépôt)s?""",
    r"""以后(?<![\u4e00-\u9fff]以后)|以後(?<![\u4e00-\u9fff]以後)|今后|从现在[起开]始?|记住|(?:这个|本|所有)(?:项目|仓库)
    今後|これからは|次から|次回から|この(?:リポジトリ|プロジェクト|レポ)では""",
)
"""Says that what follows outlasts the task."""

ORDER = _any(
    rf"""(?:{_CLAUSE}|(?<=on )|(?<=forward )|(?<=future )|(?<=repo )|(?<=project )|(?<=please ))(?:please |just |always |only )?(?:use|prefer|avoid|stick|keep|don'?t|do not|never|no)
    (?:from now on|from here on|going forward|in (?:the )?future|as a rule),? (?:please |just |always |only )?(?:{_DO})
    (?:{_DO}) .*(?:from now on|from here on(?: out)?|going forward|in (?:the )?future)
    we (?:use|don'?t|do not|never|always|only|prefer)|always|never|must|remember that
    usa(?:mos)?|utiliza(?:mos)?|escribe|responde|siempre|nunca|no \w+[ae]s
    (?:be)?nutzen?|verwenden?|schreibe?|antworte|immer|nie|keine?n?|bitte
    utilise[sz]?|écris|réponds|toujours|jamais|pas de""",
    r"""都|一律|统一|不要|别|必须|只用|请?用.{1,20}(?:不用|不要|而不是)|记住
    ください|使って|ないで|すること|にして|書いて|使う|禁止""",
)
"""An instruction, which is a rule if it is also lasting."""

STANDING_ORDER = _any(
    rf"""{_CLAUSE}(?:please |pls |you (?:should|must|need to) |we )?(?:always|never(?: ever)?) (?!mind|seen|heard|been|had|got|get|thought|knew|saw|said|did|ran|works|fails|the|a |an |in |on |true|false|null|\w+ed\b|\w+[^s]s\b)[a-z-]+
    {_CLAUSE}(?:don'?t|do not) ever \w+|{_CLAUSE}(?:only (?:ever )?run|run .{{1,60}} only (?:with|against|on|from|in|through|via))
    {_CLAUSE}we (?:use|don'?t use|do not use) .{{1,50}}(?:here|not \S+)|{_CLAUSE}stop (?:using|adding|putting|writing|asking|apologi\w+)
    (?:i told you|how many times .{{0,30}}you),? (?:not to|to|don'?t|never) \w+
    {_CLAUSE}(?:nunca|jamás) (?:uses|hagas|ejecutes|subas|toques|edites|modifiques|borres|pongas|escribas|añadas|agregues|instales|corras|dejes)
    {_CLAUSE}(?:siempre (?:usa|utiliza|ejecuta|escribe|responde|haz|corre|añade|pon|pasa)|(?:usa|utiliza|ejecuta|escribe|responde|respóndeme|haz|corre|añade|pon|pasa) siempre)
    {_CLAUSE}(?:(?:be)?nutze?|verwende|schreibe?|antworte|führe?|mache?|pushe?|committe|lass|frag|ändere|lösche) (?:\S+ ){{0,4}}(?:immer(?! noch)|nie|niemals)
    {_CLAUSE}(?:immer(?! noch| wenn| wieder)|nie|niemals) .{{1,80}}(?:en|ern)(?=[.!]*$|,)
    {_CLAUSE}(?:(?:utilise|lance|écris|réponds|fais|mets|ajoute|passe|demande|exécute)z?(?:-moi)? toujours|toujours \w+er|ne jamais \w+)
    {_CLAUSE}(?:ne |n')(?:utilise|lance|fais|mets|pousse|push|modifie|touche|supprime|ajoute|commite?|exécute|écris)z? (?:plus )?jamais""",
    r"""(?:永远|千万|绝对|任何时候都?)(?:不要|别|不能|不准)|一律|始终(?:使用|用)|(?:每次|总是).{0,20}(?:都要|必须|务必|记得)|^禁止
    (?:必ず|常に|いつも|毎回).{1,60}(?:て|ください|こと|ように)(?:ね|下さい)?[。！!]*$|(?:絶対に?|二度と|決して).{0,60}(?:ないで|ないこと|禁止|するな)""",
)
"""Lasting by its very form."""

PREFERENCE = _any(
    rf"""{_CLAUSE}i (?:(?:really|generally|always|strongly|much|usually) )?prefer(?! (?:the|this|that|your|it|option|not)\b)
    {_CLAUSE}i (?:hate|don'?t like|can'?t stand) (?:it )?when you|{_CLAUSE}i (?:always|never) want|call me
    prefiero(?! (?:el|la|est[aeo]|es[aeo])\b)|ich bevorzuge(?! d(?:ie|en|as)\b)|je pr[ée]f[èe]re(?! (?:l[ae]|cette|ce|celle|celui)\b)""",
    r"""我(?:更|比较|一直)?(?:喜欢|习惯|偏好)(?!这|那|第|上|刚|你)|が好みです""",
)

FOR_NOW = _any(
    r"""for now|for the moment|right now|today|tonight|tomorrow|this time|this once|temporar\w+|yet|until
    (?:for|in|on|during) (?:this|that|the rest of this) (?:one|task|pr|session|chat|conversation|run|case|test|function|file|ticket|change|commit|branch|demo|spike|refactor)
    por ahora|de momento|por el momento|esta vez|hoy|todavía|hasta que
    erstmal|erst mal|vorerst|diesmal|heute|fürs erste|vorübergehend
    pour l'instant|pour le moment|cette fois|aujourd'hui|pour cette (?:pr|tâche)""",
    r"""暂时|这次|先不|先别|先用|今天|目前|临时|今回|とりあえず|一旦|今は|今日|ひとまず""",
)

NOT_AN_ORDER = _any(
    r"""says?|said|wrote|claims?|according to|translate|should i|should we|maybe|might|perhaps|i wonder|what if
    (?:i|we)(?:'ll| will|'m going to)|why|dice|traduce|quizás?|sagt|steht|übersetze|vielleicht|dit|traduis|peut-être""",
    r"""[?？¿]|吗|为什么|翻译|写着|(?:文档|他|她)里?说|ですか|ますか|なぜ|と書|翻訳|かも""",
)

EMPTY = re.compile(
    r"(?:(?:please|always|never|ever|don'?t|do|not|stop|doing|use|using|run|that|this|it|so|again"
    r"|like|way|nunca|siempre|hagas|haz|eso|esto|así|más|mach|das|nie|immer|wieder|so|ne|fais|plus"
    r"|jamais|toujours|ça|comme)\b[\s,]*|别|不要|再|都|这样|这么|做|了|は|それ|そう|して|しないで|ください)*"
)
"""Means nothing without the conversation around it."""

EVERYWHERE = _any(
    r"""(?:all|every|any)(?: of)?(?: my| our)? (?:repo|project|codebase)\w*|todos (?:mis|los) proyectos
    allen(?: meinen)? projekten|tous (?:mes|les) projets""",
    r"""所有(?:的)?项目|(?:全て|すべて)のプロジェクト""",
)
