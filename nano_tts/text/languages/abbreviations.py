"""Words whose dot may end no sentence. Text is split before its language is known, so all languages share the lists."""

import re


def _words(text: str) -> frozenset[str]:
    """Each word as given, and as it would be at the start of a sentence."""
    return frozenset(form for word in text.split() for form in (word, word[0].upper() + word[1:]))


# Something always follows these.
LEADING = _words("""
    mr mrs Ms Mx prof Rev Fr Hon Gov Sen Rep Pres Gen Col Maj Capt Lt Sgt Cpl Adm Cmdr Supt Messrs Mt Ft MR MRS DR e.g
    i.e vs cf viz approx incl esp Hr z.B d.h u.a z.T bzw ggf evtl inkl zzgl vgl sog bspw sra srta dra Dña avda av p.ej
    aprox Mme Mlle MM p.ex c.-à-d env sig sig.ra sig.na dott dott.ssa prof.ssa avv ing séc ул им проф т.е т.к напр np
    m.in tzn tj tzw ul mgr inż např tzv Mgr pl kb ún f.eks bl.a dvs d.v.s evt pga t.ex t.o.m fr.o.m s.k p.g.a π.χ δηλ
    Doç Sn örn
""").union(["v", "dr", "sr", "ej"])
# German nouns have capitals, so one after these shows nothing: "3 Mio. Euro".
_BEFORE_NOUNS = frozenset(["Mio", "Mrd", "Tsd", "Std", "Min", "Sek", "Stk"])
# These lead a name or end a sentence, as initials do: "St. Louis", but "on Main St. The".
BEFORE_NAMES = _words("Dr St Sr Jr Ste Bros Dept Univ Cad Mah Sok EE UU EE.UU κ د") | _BEFORE_NOUNS
BEFORE_NUMBERS = _words("""
    no Nos nr fig Figs eq vol ch Sec Art Ref Apt tel ext pp ca Rs Op Abs Kap pág pag núm tél тел стр ok godz kl tlf tfn
    τηλ αρ σελ jan feb Mar apr jun jul aug sep sept oct nov dec okt dez Mär janv févr avr juil déc ene abr ago dic
    febr márc ápr máj jún júl szept
""") - {"Ok"}
# These end a sentence only when a capital follows. So does any word without a vowel.
_TRAILING = _words("""
    etc al inc co corp bros ave Esq dept est misc min max sec oz assn govt asst intl natl alt avg gal doz yrs mos ed eds
    Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun usw Sek Chr v.Chr n.Chr av.J.-C apr.J.-C ecc es ill ud uds J.-C руб коп
    долл тыс мин сек т.д т.п itd itp tys proc atd apod tis mil hod osv o.s.v mio mia milj κ.λπ κλπ χλμ χιλ εκατ δισ γρ
""")
_NO_VOWEL = re.compile(r"[B-DF-HJ-NP-TV-XZa-z](?<![aeiouy])[b-df-hj-np-tv-xzčřšž]{1,4}|[бвгджзклмнпрстфхцчшщ]{1,4}")
# As they follow a day's ordinal dot, in German, Danish, Czech and Polish.
MONTH = (
    r"(?i:jan(?:uar)?|jänner|feb(?:ruar)?|märz?|marts|apr(?:il)?|ma[ij]|ju[nl]i?|aug(?:ust)?|sept?(?:ember)?|okt(?:ober)?"
    r"|nov(?:ember)?|de[zc](?:ember)?|ledna|února|března|dubna|května|června|července|srpna|září|října|listopadu|prosince"
    r"|stycznia|lutego|marca|kwietnia|maja|czerwca|lipca|sierpnia|września|października|listopada|grudnia)\b"
)


def is_trailing(word: str) -> bool:
    is_short = _NO_VOWEL.fullmatch(word) or re.fullmatch(r"\d\d?[sd]", word) or (word.islower() and len(word) == 1)
    return (word in _TRAILING and word not in _BEFORE_NOUNS) or (bool(is_short) and word not in BEFORE_NAMES)
