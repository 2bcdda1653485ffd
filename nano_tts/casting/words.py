"""The English words by which speakers are known."""

from typing import Literal

from nano_tts.text.rules import word_set

Gender = Literal["female", "male"]
GENDERS: tuple[Gender, ...] = ("female", "male")


def by_gender(female: str, male: str, either: str = "") -> dict[str, Gender | None]:
    kinds: dict[Gender | None, str] = {"female": female, "male": male, None: either}
    return {word: gender for gender, words in kinds.items() for word in words.split()}


REPLYING_VERBS = word_set("""
    answered answers replied replies responded retorted rejoined returned agreed assented echoed interrupted interposed
    objected protested countered
""")
CONTINUING_VERBS = word_set("added adds continued continues went pursued resumed concluded finished")
SPEECH_VERBS = REPLYING_VERBS | CONTINUING_VERBS
SPEECH_VERBS |= word_set("""
    said says say saying asked asks ask cried cries exclaimed whispered whispers muttered mutters murmured murmurs
    shouted shouts called calls remarked observed repeated inquired enquired demanded began suggested declared explained
    insisted urged pleaded begged sighed laughed growled snapped gasped screamed yelled roared stammered faltered
    thought told tells spoke announced admitted confessed commented ejaculated grumbled groaned moaned sobbed persisted
    queried mused reflected ventured warned ordered commanded breathed hissed snarled sneered chuckled drawled
    shrieked wailed panted mumbled blurted quoth interjected offered promised wondered put broke chimed corrected
""")
PAST_VERBS = word_set("""
    ate became bent bit blew bore bought brought built burst came caught chose clung crept cut dealt did drank drew
    drove fell felt fled flew flung forgot fought found froze gave got grew heard held hid hit hung kept knelt knew laid
    lay leant leapt led left let lit lost made meant met paid ran rang read rode rose sang sank sat saw sent set shook
    shot shrank shut slept slid sprang spun stood stole strode struck swept swore swung threw took tore understood
    wept woke won wore wrote wrung looks turns takes smiles nods goes comes sits stands gives shakes laughs sighs
""")
AUXILIARIES = word_set("was were had has have is am would could should might must will can does")
ADVERBS = word_set(
    "then now once again still too also never always only just soon out up thus not almost rather ever even"
)
PREPOSITIONS = word_set("""
    to at of with for from by on upon in into toward towards about after behind beside against over under near between
    round around through without like than across past
""")
CONJUNCTIONS = word_set("and but or so yet when while as if though although because that until till since where before")
PRONOUNS = by_gender("she her herself", "he his him himself")
DETERMINERS = word_set("the a an this his her my their our its another one")
# They begin sentences, and are no names even in a text too short to have them in lower case.
OTHER_WORDS = word_set("""
    oh ah yes no well why what who whom whose which how here there these those they we you it him them me us your some
    all both each every neither nor none nothing something everything anything nobody somebody someone everybody
    everyone perhaps however meanwhile indeed besides presently suddenly instead later good dear poor old young little
    come look do don't let please thank thanks hello hi goodbye okay sorry sure right really maybe wait stop listen
    nonsense god lord heaven heavens christ chapter monday tuesday wednesday thursday friday saturday sunday january
    february march july september october november december christmas english french german american
""")
PLACES = word_set("street road square park house court farm avenue island river bay station hotel inn college")
PARTICLES = word_set("de du van von der la le di da del")

TITLES = by_gender(
    """mrs miss ms lady madame madam mme mademoiselle mlle aunt auntie mother sister queen princess countess duchess
    baroness dame widow granny grandma frau fräulein señora signora doña mistress nurse""",
    """mr mister sir lord master monsieur uncle father brother king prince count duke baron squire herr señor signor don
    grandpa colonel major general lieutenant sergeant admiral captain capt reverend rev parson""",
    "dr doctor professor prof judge inspector detective constable officer cousin president senator agent commander",
)
RANKS = word_set("colonel major general lieutenant sergeant admiral captain reverend nurse")  # Usually of one gender.
FORMS_OF_ADDRESS = by_gender("madam ma'am ma’am", "sir")
SAME_TITLES = {
    "dr": "doctor",
    "prof": "professor",
    "capt": "captain",
    "rev": "reverend",
    "mister": "mr",
    "mme": "madame",
}
# Anyone may be called by one of these, so it names nobody.
COMMON_NOUNS = by_gender(
    "woman girl lady wife mother daughter sister aunt niece grandmother mistress hostess ladyship",
    "man boy gentleman fellow lad youth husband father son brother uncle nephew grandfather master host lordship",
    """child friend companion other latter former voice visitor guest client cousin person one speaker first second
    creature people""",
)
ROLES = by_gender(
    "queen princess duchess countess widow maid landlady housekeeper governess nurse witch waitress matron nun",
    """king prince duke count squire landlord butler footman waiter clergyman priest vicar policeman coachman captain
    colonel major general sergeant lieutenant monk""",
    "doctor professor stranger servant clerk lawyer officer inspector detective driver soldier judge teacher cook",
)
GIVEN_NAMES = by_gender(
    """abigail ada agatha agnes alice amanda amelia amy ann anna anne annie barbara beatrice bella bertha bessie beth
    betsy betty carol caroline catherine charlotte chloe claire clara constance cynthia daisy deborah diana dolly dora
    dorothy edith eleanor elinor eliza elizabeth ella ellen elsie emily emma esther ethel eva eve fanny fiona flora
    florence frances gertrude grace hannah harriet helen ida irene isabel isabella jane janet jean jennifer jenny
    jessica jill joan josephine judith julia julie karen kate katherine katie kitty laura lena lily linda lisa louisa
    louise lucy lydia mabel maggie margaret maria marian marianne marie martha mary matilda maud maya meg mia molly
    nancy natasha nell nina nora olga olivia peggy polly rachel rebecca rosa rose ruth sally sara sarah sophia sophie
    susan sylvia victoria violet virginia zoe mamma mama mom mum""",
    """adam alan albert alexander alfred andrew anthony arthur ben benjamin bill billy bob brian carl charles charlie
    christopher dan daniel dave david dick donald edgar edmund edward eric ernest ethan francis frank fred frederick
    george gilbert hans harold harry henry herbert hugh ian isaac ivan jack jacob jake james jason jim jimmy joe john
    johnny jonathan joseph kevin leo lewis liam louis luke marcus mark martin matthew max michael mike nathan ned
    nicholas nick noah oliver oscar patrick paul peter philip pierre ralph richard robert roger samuel simon stephen
    steve ted thomas tim tom tommy tony victor walter will william papa dad""",
)
# Any engine knows these.
USUAL_NAMES = word_set("""
    africa america april asia atlantic august australia austria bible boston britain british california cambridge canada
    chicago china chinese dutch easter egypt england englishman europe european france frenchman germany greek india
    indian ireland irish italian italy japan japanese june latin london may moscow oxford paris roman rome russia
    russian scotland spain spanish st thames washington york
    smith jones brown williams johnson wilson taylor miller
""")
