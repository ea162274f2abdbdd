"""Words that carry little, and those that must never be taken for such."""

import re

# Particles, pronouns, prepositions and conjunctions that reverse nothing and grade nothing.
STOP_WORDS = """
的 地 得 之 了 着 过 啊 呀 呢 吧 啦 哦 哈 嘛 哟 呗 么 嗯 所
我 你 您 他 她 它 咱 们 我们 你们 他们 她们 它们 咱们 自己
这 那 此 其 该 这个 那个 这些 那些 这里 那里
在 于 从 向 往 把 将 以 对于 关于 通过 根据 按照 由
和 与 及 以及 跟 或 或者 并 并且 而且 然后 于是
是 个 一个 等 等等 就是 一下
a an the of in on at to for from by as and or is am are was were be been being
i me my we our you your he him his she her it its they them their this that these those
""".split()  # noqa: SIM905

_PROTECTED = re.compile(
    # Any word that holds a negation or a character of degree.
    r".*[不没沒无無非未别別莫勿毋否甭难難很太最更挺极極超略稍较較蛮蠻颇頗真特好多少够夠甚越愈绝絕].*"
    r"|十分|[万萬]分|相[当當]|格外|分外|尤.?|[异異]常|[过過][于於分度]|[有一][点點些][儿兒]?"
    r"|[几幾]乎|[简簡]直|完全|根本|[实實]在|[这這那][么麼]|如此|何等|[仅僅]+|只是?|[还還巨贼死老]"
    r"|但是?|[却卻]|可是|然而|[虽雖]然"
    r"|no|not|nor|never|none|nothing|nobody|nowhere|neither|without|cannot|n|t|\w*n['’]t"
    r"|(do|does|did|is|are|was|were|has|have|had|could|would|should|must|need|wo|ai|ca)nt?"
    r"|very|too|so|quite|rather|really|more|most|less|least|much|few|little|only|just|enough"
    r"|hardly|barely|scarcely|almost|extremely|slightly|fairly|but|however|although|though"
    r"|seldom|rarely|somewhat|highly|totally|absolutely|completely|utterly|pretty|nearly|yet"
)


def is_protected(word: str) -> bool:
    """The stop words less negations, degree words and contrasts: 不好 must not become 好."""
    return _PROTECTED.fullmatch(word) is not None
