"""Common words, which show that a line is a sentence, and help to tell the language of a short one.

A word that is also common in English, or is a unit, is left out of the other languages.
"""

_WORDS = {
    "en": """the of and to is it that you he she we they this with for was are be have has had not but at by from or as
        his her their our your my its will would can could there what which who when how about up out if than then all
        some more just only been were does did get got now new one two each per after before over into us call please
        hello thanks yes costs cost page room chapter step year years day days people time times dollars cup cups see
        add buy met left said made need won lost took take make go goes went come came give gave use set put run ran pay
        paid sold sell bought sent send read write wrote found find keep kept know think want look wait turn mix bake
        pour press open close start stop play work works live lives born old next last first second every any many much
        most very too here today week weeks month months hour hours seconds miles feet points goals cats dogs books
        apples items things percent number price score version size off down back between through under until since
        around him them these those why where should must may because other another such same good great best""",
    "es": """el la los las un una unos de del que y en es por para con se su sus al lo como más pero muy mi tu yo tengo
        tiene tienes tenemos hay son está están estoy este esta años año días horas hola gracias cuesta quiero necesito
        hoy ayer somos soy fue hace desde hasta libros personas veces hijos hermanos gatos perros buenos dame vivo
        número página precio capítulo habitación minutos llego llegó compré mañana cuando donde también""",
    "fr": """le la les un une des du de et est en que qui dans pour sur avec pas ne je tu il elle nous vous ils ce cette
        ces au aux mes ses ai avons avez ont sont suis ans jours heures bonjour merci mais très où ça voici coûte veux
        sans tous tout doit peut être avoir fait comme qu mois livres enfants personnes fois chambre chapitre depuis
        aujourd à été prix""",
    "de": """der die das den dem des ein eine einen einem und ist sind nicht ich du er sie es wir ihr mit von zu auf für
        im um aus bei nach auch sich habe haben hast bin wird werden jahre jahren uhr kostet heute gibt guten danke
        hallo bitte kinder seite kapitel zimmer tage stunden minuten aber oder noch nur wie mein meine brauche kein
        keine kann muss vor über einer diese diesen dieser wenn dass sein zum zur vom preis mai
        januar februar märz juni juli oktober dezember termin platz stock prozent etwa""",
    "it": """il lo la gli le un una di del della che e è non per con su sono ho hai abbiamo io lui lei noi mi ci si alle
        nel anni giorni ore ciao grazie buongiorno questo questa molto anche più costa oggi vorrei libri persone dei
        degli delle nella nell sul sulla dal dalla quando essere può mele gatti figli pagina prezzo capitolo""",
    "pt": """os um uma de da dos das que e é em na não por para com se eu ele ela você nós tenho tem temos são está anos
        dias horas olá obrigado obrigada muito mais mas meu minha custa hoje quero preciso livros pessoas filhos ao pelo
        pela foi ser pode""",
    "nl": """de het een en ik je jij hij zij wij niet dat die op voor zijn heb hebben heeft er maar ook naar jaar uur
        dagen geen kan worden wordt deze dit aan om te bij uit kost dank boeken kinderen""",
    "pl": """nie się na że jest są mam ma mamy lat lata jak ale czy od po za dla jestem dzień dobry kosztuje dni koty
        zł roku godz tak bardzo""",
    "cs": """je se na že jsem jsou mám má máme roky roku roce jak ale od po za ve den dobrý stojí děkuji knihy kč
        hodin mi let""",
    "sv": """och att det som en ett är jag du hon vi inte har på av för med år hej tack kan ska från kostar dagar
        klockan är var till kronor kl kr den""",
    "da": """og det som en et er jeg du hun vi ikke har på af til med år hej tak kan skal fra koster dage klokken var
        kroner kl kr den""",
    "hu": "az és egy hogy nem van vagyok éves ez meg már csak volt nagyon köszönöm évet óra forint kerül",
    "tr": "bir ve bu için ile çok var yok değil merhaba yaşındayım saat gün yıl tane kitap lira benim tl fiyatı",
    "fi": "ja ei että minä minulla olen hän se mutta vuotta kello kiitos maksaa kirjaa",
    "ro": "și şi este sunt nu cu pe că un ani mere pentru bună mulțumesc",
    "id": "yang di ini itu dengan untuk tidak saya aku ada dari ke tahun hari orang punya buku adalah",
    "vi": "tôi có là và của không một người tuổi năm ngày xin chào",
}

COMMON_WORDS = {language: frozenset(words.split()) for language, words in _WORDS.items()}
