"""Tells a lasting rule from an order for the moment, in six languages. In doubt, it is no rule.

Each pattern reads one sentence in lower case, in which anything quoted has become `code`.
"""

import re
from dataclasses import dataclass
from typing import Literal

from byheart.hooks.authorship import split_prompt

_CLAUSE = r"(?:^|(?<=[,;:] )|(?<= [-—] )|(?<=, and )|(?<=, but )|(?<=, so ))"
_DO = (
    "(?:use|run|add|write|put|keep|prefer|ask|check|commit|push|answer|reply|respond|include|call"
    "|name|make|create|edit|touch|modify|change|delete|remove|install|import|format|indent|squash"
    "|rebase|merge|deploy|test|log|mock|wrap|pass|set|pin|update|bump|open|branch|store|prefix"
    "|sign|show|tell|explain|give|go|leave|skip|avoid|mention|print|read|start|talk|speak|be|do"
    "|sort|stick|target|build|lint|validate|document|end|treat|work|regenerate|don'?t|no|never)"
)


def _any(spaced: str, unspaced: str = "(?!)") -> re.Pattern[str]:
    """One alternative a line, or several; a line that starts with `…` goes on from the last.

    Those of the first group match whole words only. `¶` is the start of a clause.
    """

    def join_lines(lines: str) -> str:
        whole = "|".join(line.strip() for line in lines.strip().splitlines()).replace("|…", "")
        return whole.replace("¶", _CLAUSE).replace("DO", _DO)

    return re.compile(rf"(?<!\w)(?:{join_lines(spaced)})(?!\w)|{join_lines(unspaced)}")


OPENING = re.compile(
    r"^(?:(?:no+(?=[,.!]| no)|nope|ok(?:ay)?|also|and|but|btw|oh|hey|ugh|wait|please|pls|plz|again"
    r"|fyi|ps|just|seriously|thanks|yes|yeah|nein|und|bitte|übrigens|non|et|au fait|stp|y|oye|ojo"
    r"|por favor|porfa)[\s,:!-]+)+"
)

LASTING = _any(
    r"""from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|ever again
    as a (?:general )?rule|for future reference|(?:for )?next time|house rules?
    a partir de ahora|de ahora en adelante
    ab (?:jetzt|sofort)|von (?:jetzt|nun) an|in zukunft|(?:zu)?künftig|merk dir
    ¶(?:désormais|dorénavant)|[àa] partir de maintenant|[àa] l'avenir""",
    r"""(?<![\u4e00-\u9fff])(?:以后|以後|记住[，：,:])|今后|从现在[起开]始?
    今後(?!の)|これからは(?!じ)|次から|次回から""",
)
"""Says outright that what follows outlasts the task."""

GENERAL = _any(
    r"""(?:in|for|on|across) (?:this|our|all(?: of)?(?: my| our)?|every|any) (?:repo|project
    …|codebase)(?:sitor(?:y|ies)|s)?
    en (?:este|todos mis) (?:repo|proyecto)\w*|grundsätzlich
    in (?:diesem|allen(?: meinen)?) (?:repo|projekt)\w*
    dans (?:ce|tous mes) (?:repo|projet|dépôt)s?""",
    r"""(?:这个|本|所有|我们)的?(?:项目|仓库)(?!的)|この(?:リポジトリ|プロジェクト|レポ)では""",
)
"""Says only that it holds widely."""

ORDER = _any(
    r"""(?:¶|(?<=repo )|(?<=project )|(?<=codebase ))(?:please |just |always |only )?
    …(?:use(?! .* to )|prefer|avoid|stick|don'?t|do not|never)
    (?:from now on|from here on(?: out)?|going forward|in (?:the )?future|as a rule|next time)
    …,? (?:(?:when|before|after) .{1,60})?(?:please |just |always |only |we )?DO
    ¶DO .*(?:from now on|from here on(?: out)?|going forward|in (?:the )?future)
    we (?:use|don'?t use|do not use|never|always|only|prefer)|for future reference|for next time
    ¶always|must|^all \w+ should
    usa(?:mos)?|utiliza(?:mos)?|escribe|responde|no (?!hay|es)\w+[ae]s
    (?:be)?nutzen?|verwenden?|schreiben?|antworten?|merk dir
    (?:zukunft|künftig|jetzt|sofort) (?:bitte|keine?n?|immer|nie|vorher)|nada de|¶plus d[e']\w*
    utilise[sz]?|écris|réponds|évite|\w+-moi|(?<=maintenant )pas de|¶pas de""",
    r"""都(?:用|要|写)|一律|统一|不要|(?<![区类识特分级])别|必须|只用|不允许|记住|请用|先问
    [にくし]してください|使って|ないで|すること|にして|書いて|確認して|てから|使うこと|禁止""",
)
"""An instruction, which is a rule if it is also lasting."""

PRACTICE = _any(
    r"""\w*commit\w*|\w*push\w*|merg\w+|rebas\w+|squash\w*|branch\w*|prs?|diffs?
    pull requests?|main|master|(?:never|always)(?: ever)? run|^(?:remember|rule)(?=:)
    \w*tests?|mock\w*|fixtures?|lint\w*|\w*format\w*|indent\w*|tabs|semicolons|quotes|comments?
    docstrings?|imports?|exports|type hints|types|naming|names|dependenc\w+|lockfile|changelog
    migra[tc]i\w+|schema|deploy\w*|staging|prod|produ[ck][tc]i[oó]n|ci|sudo|secrets|tokens|logs?
    hardcode|generated|vendor|folder
    by hand|queries|ramas?|answers?|replies|ask(?:ing)?|emojis?|english|utc|hooks
    functions|components|returns|inheritance|floats|conventions?|when you|code|env|var
    pnpm|npm|yarn|bun|pip|uv|poetry|pytest|jest|vitest|ruff|black|git|run make|docker|terraform
    kubectl|cargo|sqlite|\w+\.\w+|\w+_\w+|\w+-lock
    comillas|comentarios|carpeta|archivo|esquema|inglés|español|pregunta
    \w*datei\w*|kommentar\w*|typ\w+|funktionen|\w+namen|deutsch|englisch|print
    fonctions|commentaires|dossier|fichier|français|anglais|doc|demande""",
    r"""提交|分支|测试|缩进|注释|文档|依赖|目录|环境|日志|组件|函数式|回答|代码|[a-z]{3}(?=\s?[\u3040-\u9fff])
    コミット|テスト|インデント|コメント|型|本番|回答|レビュー|ブランチ|英語|日本語""",
)
"""Is about how work is done. Without it, `always show the total` is a task, not a rule."""

TASK = _any(
    r"""(?:¶|(?<=so )|(?<=and ))(?:can you |please )?(?:implement|fix|remove it|find|look into|dig
    …|add (?:a|an|that|it)|write me|check that|delete it)|i just want|it should be like
    ^(?:please )?(?:refactor|review|summari[sz]e|analy[sz]e|investigate|debug) (?:the|this|these|my)
    ^(?:please )?(?:write|create|build) an?|^you(?: are|'re) (?:an?|the)|^here(?: is|'s| are)
    your (?:task|job)|(?:touch|edit|modify|change) any(?:thing| files?)|don'?t worry|th[eo]se
    (?:from|to|of) this (?!repo|project|codebase)\w+
    bug|broken|crash\w*|weird|this \w+, can
    falla|arregla|ayer|roto|kaputt|probleme?|fehler|bau|cassé|bizarre|erreur|corrige""",
    r"""改一下|看看|么$|太慢|調べて|直して|ので""",
)
"""Asks for a piece of work, sets its bounds, or reports trouble."""

STANDING_ORDER = _any(
    r"""¶(?:please |pls |you (?:should|must|need to) |make sure (?:you|to) )?
    …(?:always|never(?: ever)?) (?!(?:mind|seen|heard|been|had|got|get|thought|knew|saw|said|did
    …|ran|felt|made|meant|found|the|an?|in|on|true|false|null|\w\w+ed|\w{3,}ing|\w+[^s]s)\b)[a-z-]+
    ¶we (?:always|never) DO|¶(?:don'?t|do not) ever \w+|¶(?:don'?t|do not) .{1,80}[,.] ever
    ¶(?:only (?:ever )?run (?!it|this|that).{1,60}|run (?!it|this|that).{1,60} only)
    … (?:with(?! the)|against|through|via)
    ¶we (?:use|don'?t use|do not use) .{1,50}(?:here|not \S+)|¶don'?t use \S+, we(?: use|'re on)
    ¶stop (?:using|creating|putting|writing|asking|apologi\w+|adding (?!stuff|things|more))
    …(?!.* and )\w*
    (?:i told you|how many times .{0,30}you),? (?:not to|don'?t|(?:to )?never) \w+
    ^(?:new )?(?:rule|convention|remember): \S+|^remember that(?! .* we had)|¶our convention is
    that'?s our (?:convention|rule|policy)|how we do it here
    ^(?:whenever|any ?time|every time|each time) you (?!get)\w+ .{1,60}, DO
    ¶(?:nunca|jamás) (?:uses|hagas|ejecutes|subas|toques|edites|modifiques|borres|pongas|escribas
    …|añadas|agregues|instales|corras|dejes)|¶no \w+[ae]s nunca
    ¶no vuelvas a|^recuerda que|^cada vez que \w+es
    ¶siempre (?:usa|utiliza|ejecuta|escribe|responde|haz|corre|añade|pon|pregunta)
    …(?!.* (?:aunque|cuando))
    ¶(?:usa|utiliza|ejecuta|escribe|responde|respóndeme|haz|corre|añade|pon|pasa) siempre
    ¶(?:(?:be)?nutze?|verwende|schreibe?|antworte|führe?|pushe?|committe|frage?|ändere|lösche?
    …|wir (?:(?:be)?nutzen|verwenden|schreiben)) (?:\S+ ){0,4}(?:immer(?! noch)|nie|niemals)
    ¶(?:immer(?! noch| wenn| wieder)|nie|niemals) (?!ge\w+,)[^,]{1,80}(?:en|ern)(?=[.!]*$|,)
    ¶(?:utilise|lance|écris|réponds|fais|mets|ajoute|passe|demande|exécute)z?(?:-moi)? toujours
    ^on (?:utilise|écrit|fait) toujours|^arrête de (?:mettre|faire|ajouter)
    ¶toujours \w+er|¶ne jamais \w+|^chaque fois que tu .{1,60}, (?!ça|il|le|la|je)\w+
    ¶(?:ne |n')(?:utilise|lance|fais|mets|pousse|push|modifie|touche|supprime|ajoute|commite?
    …|exécute|écris)z? (?:plus )?jamais""",
    r"""(?:永远|千万|绝对|任何时候都?)(?:不要|别|不准)|一律|始终(?:使用|用)|^禁止(?!用户)
    (?:每次|之?前).{0,20}(?:都要|一定要|必须|务必|记得)先?(?:跑|运行|执行|更新|检查|写|加|问|用)
    (?:必ず|常に|いつも|毎回).{0,40}(?:使|実行し|書い|確認し|付け|つけ|通し|通す|答え|更新し)
    ….{0,6}(?:て|ください|こと|ように)(?:ね|下さい)?[。！!]*$
    (?:絶対に|二度と|決して).{0,60}(?:ないで|ないこと|禁止|するな)|は禁止(?:です)?[。！!]*$""",
)
"""Lasting by its very form."""

PREFERENCE = _any(
    r"""¶i (?:(?:really|generally|always|strongly|much|usually) )?prefer
    …(?! (?:the|this|that|your|it|option|not|to)\b)
    ¶i (?:hate|don'?t like|can'?t stand) (?:it )?when you|¶i (?:always|never) want
    prefiero(?! (?:el|la|que|est[aeo]|es[aeo]|\w+[aei]r(?:l[oa])?)\b)
    ich bevorzuge(?! d(?:ie|en|as)\b)
    je pr[ée]f[èe]re(?! (?:l[ae]|que|cette|ce|celle|celui|\w+[ei]r|\w+re)\b)""",
    r"""我(?:更|比较|一直)?(?:喜欢|习惯|偏好)(?!这|那|第|上|刚|你)|(?<![方ち])が好みです""",
)

FOR_NOW = _any(
    r"""for now|for the moment|right now|today|tonight|tomorrow|this time|this once|temporar\w+
    yet|until|while (?:you|we|i)|for a (?:sec|second|minute|moment|bit|while)
    (?:for|in|on|during) (?:this|that|the rest of this) (?:one|task|pr|session|chat|conversation
    …|run|case|test|function|file|ticket|change|commit|branch|demo|spike|refactor|script|loop)
    mañana|demain|morgen|por ahora|de momento|por el momento|esta vez|hoy|todavía|hasta que
    erstmal|erst mal|vorerst|diesmal|heute|fürs erste|vorübergehend
    pour l'instant|pour le moment|cette fois|aujourd'hui|pour cette (?:pr|tâche)""",
    r"""暂时|这次|先不|先别|先用|今天|目前|临时|今回|とりあえず|一旦|今は|今日|ひとまず""",
)

NOT_AN_ORDER = _any(
    r"""says?|said|wrote|claims?|according to|translate|should i|should we|maybe|might|perhaps
    how (?:do|can|to)|any idea|(?:can|could) you|kannst du|peux-tu|puedes
    i wonder|what if|(?:i|we)(?:'ll| will|'m going to)
    ^(?:why|what|where|which|is|are|does|do (?:we|you|i)|list|find|show|search|explain|count)
    ^(?:if|when) (?!you|i |in doubt)\w+|^(?:add|write|change|update|set|create) .{1,40}(?=: )
    for the \w+(?=: )
    dice|traduce|quizás?|sagt|steht|übersetze|vielleicht|dit|traduis|peut-être""",
    r"""[?？¿]|吗|为什么|帮我|翻译|写着|(?:文档|他|她)里?说|ですか|ますか|なぜ|と書|翻訳|かも""",
)
"""Questions, reports, and orders about what the program under work should do."""

EMPTY = re.compile(
    r"(?:(?:please|always|never|ever|don'?t|do|not|stop|doing|use|using|run|that|this|it|so|again"
    r"|like|way|remember|nunca|siempre|hagas|haz|eso|esto|así|más|mach|das|nie|immer|wieder|ne"
    r"|fais|plus|jamais|toujours|ça|comme)\b[\s,]*"
    r"|别|不要|再|都|这样|这么|做|了|は|それ|そう|しないで|して|ください)*+"
)
"""Means nothing without the conversation around it."""

EVERYWHERE = _any(
    r"""(?:all|every|any)(?: of)?(?: my| our)? (?:repo|project|codebase)\w*
    todos (?:mis|los) proyectos|allen(?: meinen)? projekten|tous (?:mes|les) projets""",
    r"""所有的?项目|(?:全て|すべて)のプロジェクト""",
)

LONGEST_RULE = 400
MOST_A_TURN = 3
_PASTED_LINES = 8
_PASTE = "\ufffc"
"""Stands for what was pasted, so that the words around it do not join into a new sentence."""

_CODE = re.compile(r"`[^`\n]*+`")
_QUOTED = re.compile(
    r"\"[^\"\n]*+\"|“[^“”\n]*+”|「[^「」\n]*+」|«[^«»\n]*+»|„[^„“\n]*+“"
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))*+['’]"
)
_SENTENCE = re.compile(
    rf"(?:{_CODE.pattern}|{_QUOTED.pattern}|[^.!?。！？]|[.!?](?=[^\s.!?]))++[.!?。！？]*"
)
_NOT_PROSE = re.compile(
    r"\s{4}|\t|[>#$+|/<{\[]|- ?\[|\w+:\d|(?:warning|error|hint|note|help): ", re.I
)


@dataclass(frozen=True, slots=True)
class StatedRule:
    text: str
    """The user's own sentence."""
    kind: Literal["rule", "preference"]
    everywhere: bool


def find_rules(message: str) -> list[StatedRule]:
    rules = []
    lines = typed_lines(message)
    is_errand = any(FOR_NOW.search(line) or TASK.search(line) for line in map(plain_words, lines))
    for line in lines:
        for sentence in map(str.strip, _SENTENCE.findall(line)):
            is_whole = len(sentence) <= LONGEST_RULE and _PASTE not in sentence
            if is_whole and _is_rule(plain := plain_words(sentence), is_errand):
                is_taste = PREFERENCE.search(plain)
                everywhere = bool(EVERYWHERE.search(plain))
                rules.append(StatedRule(sentence, "preference" if is_taste else "rule", everywhere))
    return rules[:MOST_A_TURN]


def has_standing_order(message: str) -> bool:
    """Whether a sentence would be a rule if no errand stood around it."""
    sentences = (sentence for line in typed_lines(message) for sentence in _SENTENCE.findall(line))
    return any(
        len(sentence) <= LONGEST_RULE and _is_rule(plain_words(sentence), is_errand=False)
        for sentence in sentences
    )


def typed_lines(message: str) -> list[str]:
    """The lines that the user wrote to the agent, rather than pasted or dictated."""
    stand_ins = (
        part.text if part.origin == "typed" else f"\n{_PASTE}\n" if "\n" in part.text else _PASTE
        for part in split_prompt(message)
        if part.origin != "client"
    )
    text = "".join(stand_ins)
    lines = [line for line in text.splitlines() if line.strip() not in ("", _PASTE)]
    typed = []
    for line in lines if len(lines) <= _PASTED_LINES else (lines[0], lines[-1]):
        if not _NOT_PROSE.match(line):
            typed.append(line.strip().lstrip("-*• "))
        # Nothing marks where the text ends that such a line introduces.
        introduces = line.rstrip().endswith((":", "：")) and not _is_marked_off(text, line)
        if introduces and not LASTING.search(plain_words(line)):
            break
    return typed


def _is_marked_off(text: str, lead_in: str) -> bool:
    return text.partition(lead_in)[2].lstrip().startswith(_PASTE)


def plain_words(sentence: str) -> str:
    """Words inside code or quotation marks are not the user's voice."""
    return _QUOTED.sub("code", _CODE.sub("code", sentence)).casefold().replace("’", "'").strip()


def _is_rule(sentence: str, is_errand: bool) -> bool:
    """Amid an errand, only what is said outright to last is taken for a rule."""
    if FOR_NOW.search(sentence) or NOT_AN_ORDER.search(sentence):
        return False
    sentence = OPENING.sub("", sentence)
    if EMPTY.fullmatch(LASTING.sub("", sentence).strip(" ,.!。！，、")):
        return False
    is_standing = STANDING_ORDER.search(sentence) or PREFERENCE.search(sentence)
    is_order = ORDER.search(sentence)
    if LASTING.search(sentence):
        return bool(is_standing or is_order)
    if is_errand:
        return False
    if is_order and GENERAL.search(sentence):
        return True
    return bool(is_standing and PRACTICE.search(sentence))
