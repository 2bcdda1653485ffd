"""Patterns for the words that say what kind of number follows.

All languages share them, since a heading or a caption is too short for its language to be sure.
"""

import re

from nano_tts.text.rules import before


def follows(cue: str, number: re.Match[str]) -> bool:
    """Rules look for the number first, since most sentences have none and these patterns are slow to compile."""
    return re.search(rf"{cue}:? ?$", before(number, 60)) is not None


def _pattern(words: str, unspaced: str = "(?!)") -> str:
    return rf"(?:\b(?i:{'|'.join(words.split())})|{unspaced})"


# "Chapter 07" and "Capítulo XI" are the seventh and the eleventh.
DIVISION = _pattern("""
    chapter episode ep\\.? part book volume act scene season lesson unit track step day week level stage session module
    kapitel teil buch band akt szene folge lektion staffel abschnitt schritt cap[ií]tulo parte libro tomo volumen acto
    escena epis[oó]dio temporada lección canto jornada chapitre partie livre tome acte scène épisode saison leçon chant
    capitolo atto scena stagione lezione livro ato cena lição глава часть книга том действие серия эпизод урок раздел
    rozdział część księga tom odcinek kapitola část kniha díl fejezet rész del bog bok afsnit avsnitt κεφάλαιο μέρος
    bölüm kısım الفصل فصل
""")
# "Figure 4-19" is one figure.
FIGURE = _pattern(
    """
    figure fig\\.? table listing equation exhibit example exercise plate diagram chart illustration photo theorem
    abbildung abb\\. tabelle tab\\. bild figura tabla cuadro tableau tabella tabela рис\\. рисун\\w+ таблиц[аеуы]
    rysun\\w+ rys\\. obráz\\w+ tabul\\w+ figur tabell? şekil tablo εικόνα σχήμα πίνακας
    """,
    "[图圖図表]|그림|표",
)
# "Page 3/10" is the third of ten.
STEP = _pattern(
    """
    page step slide question part chapter episode lesson round level stage day week item task test attempt try retry
    epoch batch file photo image track lap phase progress seite schritt frage teil folie runde p[aá]gina paso pregunta
    parte étape partie pas+o passaggio domanda etapa pergunta страница шаг вопрос часть strona krok pytanie strana
    otázka side trin sida steg fråga σελίδα βήμα
""",
    "第|步骤|进度|ページは?|ステップ|페이지|단계",
)
# "Rated 7/10" is seven points of ten.
RATING = _pattern("""
    scored? scores rated rating grade marks? bewertung note punktzahl nota puntuación calificación voto punteggio
    оценка рейтинг ocena hodnocení betyg karakter βαθμός
""")
_DURATION = _pattern(
    r"""
    duration length lasts lasted took takes runtime elapsed pace (?:best|lap|finish\w*|running|total|winning)\stime
    time\sof (?:best|lauf|spiel|runden|sieger)zeit zeit\svon dauer\w* länge duraci[oó]n dur[aóeò] durée durata duração
    (?:mejor|meilleur|miglior|melhor)\s(?:tiempo|temps|tempo) (?:tiempo|temps|tempo)\sd[ei] длительность
    продолжительность длится лучшее\sвремя временем trwa trvá varighed längd süre\w* időtartam\w* διάρκεια
    """,
    "用时|耗时|时长|片长|配速|再生時間|所要時間|재생 시간",
)
_BEFORE_CLOCK = _pattern("at from until till by to place off um bis ab las? à alle às até hasta в до с kl klo\\w+")
# "Lasts 3:45" is no time of day, and no score, but "lasts until 3:45" is.
BEFORE_DURATION = rf"{_DURATION}(?: (?!{_BEFORE_CLOCK}\b)[^\W\d]++){{0,4}}[为為是は约]?"
