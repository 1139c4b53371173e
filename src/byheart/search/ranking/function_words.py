"""Words that say little of a topic. A small store cannot tell them by their counts."""

from byheart.search.terms import term_hashes

_ENGLISH = """
a an the of to in on at for with by from about as into and or but so if than then that this these
those there is are was were be been being am do does did has have had having would could should can
will may might must what when where which who whom whose why how i me my we us our you your he him
his she her it its they them their any some many much kind please just also
"""
# Words that mean something in English or in code ("die", "os", "com") are left out here.
_OTHERS = """
el la los las un una del al que qué en y es por para se su sus cómo cuál cuándo dónde quién cuántos
der das den dem ein eine einer und ist sind wird wurde von zu im mit für auf wie wer wann wo welche
le les une du de et est sont dans qui quel quelle quand où avec à
uma não em como il di che è een het
в на и с по к из о у не что как где когда кто какой какие сколько это был была было для
的 了 是 在 吗 什 么 什么 哪 谁 多少 如何 怎么 です ます した ですか
"""

FUNCTION_TERMS = frozenset(next(term_hashes(word)) for word in (_ENGLISH + _OTHERS).split())
ENGLISH_TERMS = frozenset(term_hashes(_ENGLISH)) - set(term_hashes("a an in so was am me he i as"))
"""Those that show a text to be English."""
