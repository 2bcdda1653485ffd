"""What English calls units, currencies, months and abbreviations."""

from nano_tts.text.rules import any_of, table, word_set

# A name is "singular|plural" where adding an s will not do.
UNITS = table("""
    km = kilometer; m = meter; cm = centimeter; mm = millimeter; μm = micrometer; nm = nanometer; mi = mile;
    ft = foot|feet; yd yds = yard; ha = hectare; kg kgs Kg KG = kilogram; g = gram; mg = milligram;
    μg mcg = microgram; lb lbs = pound; oz = ounce; l L = liter; ml mL = milliliter; dl dL = deciliter;
    floz = fluid ounce; pkg = package; mmol = millimole; mol = mole; IU = international unit; Ah = amp hour;
    mmHg = millimeter of mercury|millimeters of mercury; psi = pound per square inch|pounds per square inch;
    MWh = megawatt hour; GWh = gigawatt hour; MPa = megapascal; PB = petabyte; cc = cubic centimeter;
    gal = gallon; qt = quart; tsp = teaspoon; tbsp Tbsp = tablespoon; yr yrs = year; h hr hrs = hour;
    min mins = minute; s sec secs = second; ms = millisecond; μs = microsecond; ns = nanosecond;
    mph = mile per hour|miles per hour; kph kmh = kilometer per hour|kilometers per hour;
    mpg = mile per gallon|miles per gallon; rpm = revolution per minute|revolutions per minute;
    bpm = beat per minute|beats per minute; fps = frame per second|frames per second;
    ppm = part per million|parts per million; Hz = hertz|hertz; kHz KHz = kilohertz|kilohertz;
    MHz = megahertz|megahertz; GHz = gigahertz|gigahertz; kB KB kb = kilobyte; MB mb = megabyte; GB gb Gb = gigabyte;
    TB = terabyte; KiB = kibibyte; MiB = mebibyte; GiB = gibibyte; Mb Mbit = megabit;
    kbps Kbps = kilobit per second|kilobits per second; Mbps mbps = megabit per second|megabits per second;
    Gbps = gigabit per second|gigabits per second; px = pixel; MP = megapixel; W = watt; mW = milliwatt;
    kW = kilowatt; MW = megawatt; GW = gigawatt; Wh = watt hour; kWh kwh = kilowatt hour; V = volt; mV = millivolt;
    kV = kilovolt; mA = milliamp; mAh = milliamp hour; Ω = ohm; dB = decibel; Pa = pascal; hPa = hectopascal;
    kPa = kilopascal; kJ = kilojoule; cal = calorie; kcal = kilocalorie; hp = horsepower|horsepower; ¢ = cent;
    °C ºC = degree Celsius|degrees Celsius; °F ºF = degree Fahrenheit|degrees Fahrenheit; ° º = degree;
    % = percent|percent; ‰ = per mille|per mille
""")
PER = {**UNITS, **table("mo month = month; wk week = week; d day = day; year = year; hour = hour; night = night")}

# The main unit, then a comma and its hundredth, if it has one.
CURRENCIES = table("""
    $ = dollar,cent; US$ USD = US dollar,cent; C$ CA$ CAD = Canadian dollar,cent; A$ AU$ AUD = Australian dollar,cent;
    HK$ HKD = Hong Kong dollar,cent; NZ$ NZD = New Zealand dollar,cent; S$ SGD = Singapore dollar,cent;
    R$ BRL = real|reais,centavo; € EUR = euro,cent; £ GBP = pound,penny|pence; ¥ JPY = yen|yen;
    CNY RMB = yuan|yuan; ₹ INR Rs Rs. = rupee,paisa|paise; ₩ KRW = won|won; ₽ RUB = ruble,kopek; ₿ BTC = bitcoin;
    CHF = Swiss franc,centime; ₺ = lira|lira; ₴ = hryvnia; ₪ = shekel; ₫ = dong|dong; ฿ = baht|baht; ₱ = peso;
    ₦ = naira|naira
""")
CURRENCY = rf"(?<![A-Za-z])(?:{any_of(CURRENCIES)})"
SCALES = table("k K = thousand; m M mn MM mil mln = million; b B bn Bn bil bln = billion; T tn trn = trillion")
SCALE = (
    rf"(?:{any_of(SCALES)}|[ -]?(?i:thousand|[mb]illion|trillion|lakh|crore)| (?!b\b|m [a-z]|T-)(?:{any_of(SCALES)}))"
    r"(?![\w&])"
)

_MONTH_NAMES = "January February March April May June July August September October November December"
MONTHS = _MONTH_NAMES.split()

ABBREVIATIONS = table("""
    Mr. Mr = Mister; Mrs. Mrs = Missus; Ms. = Miz; Prof. = Professor; Rev. = Reverend; Gov. = Governor;
    Sen. = Senator; Rep. = Representative; Gen. = General; Col. = Colonel; Maj. = Major; Adm. = Admiral;
    Capt. = Captain; Lt. = Lieutenant; Sgt. = Sergeant; Mt. = Mount; Jr. = Junior; Sr. = Senior;
    Ave. = Avenue; Blvd. = Boulevard; Rd. = Road; Apt. = Apartment; Dept. dept. = department; Ltd. = Limited;
    Mon. = Monday; Tue. Tues. = Tuesday; Wed. = Wednesday; Thu. Thur. Thurs. = Thursday; Fri. = Friday;
    e.g. E.g. = for example; i.e. I.e. = that is; etc. = et cetera; vs. vs = versus; approx. = approximately;
    w/ = with; w/o = without; and/or = and or
""")
ROADS = table(
    "Ave = Avenue; Blvd = Boulevard; Rd = Road; Ln = Lane; Hwy = Highway; Ct = Court; Expy = Expressway; Pkwy = Parkway"
)
RULERS = word_set("""
    Abbas Abdullah Adrian Afonso Ahmed Albert Alexander Alfonso Anne Baldwin Basil Benedict Boniface Boris Carl Carlos
    Casimir Catherine Charles Christian Clement Cleopatra Conrad Constantine Cosimo David Edward Elizabeth Emmanuel
    Eric Faisal Felipe Ferdinand Francis Frederick Frederik George Gregory Gustaf Gustav Haakon Harald Harold Hassan
    Henri Henry Innocent Isabella Ivan James John Joseph Justinian Leo Leopold Louis Ludwig Manuel Margaret Margrethe
    Martin Mary Maximilian Mehmed Michael Mohammed Moctezuma Montezuma Muhammad Murad Napoleon Nebuchadnezzar Nicholas
    Olaf Otto Paul Pedro Peter Philip Pius Ptolemy Rama Richard Robert Rudolf Sargon Selim Seti Sigismund Stephen
    Suleiman Thomas Umberto Urban Victor Wilhelm Willem William Xerxes
""")
BEFORE_NUMBER = table("""
    No. no. No = number; Nos. = numbers; Fig. fig. = figure; Vol. vol. = volume; Ch. ch. = chapter; p. = page;
    pp. = pages; Eq. eq. = equation; Ext. ext. = extension; ca. c. = circa
""")
SYMBOL_NAMES = {
    "&": "and",
    "+": "plus",
    "−": "minus",
    "×": "times",
    "÷": "divided by",
    "±": "plus or minus",
    "≈": "about",
    "≠": "is not equal to",
    "→": "to",
    "@": "at",
    "%": "percent",
    "°": "degrees",
    "§": "section",
    "√": "the square root of",
    "∞": "infinity",
    "π": "pi",
    "^": "to the power of",
    "¶": "paragraph",
    "€": "euros",
    "£": "pounds",
    "$": "dollar",
}
MARK_NAMES = table("""
    . = dot; / = slash; @ = at; _ = underscore; - = dash; : = colon; ? = question mark; = = equals; & = and; # = hash;
    % = percent; + = plus; ~ = tilde
""")
