"""What English calls units, currencies, months and abbreviations."""


def _table(entries: str) -> dict[str, str]:
    """Reads entries such as `hr hrs = hour`, set apart by semicolons."""
    pairs = (entry.split("=") for entry in entries.split(";"))
    return {key: " ".join(value.split()) for keys, value in pairs for key in keys.split()}


# A name is "singular|plural" where adding an s will not do. wetext's own list has metres as minutes and milliwatts
# as megawatts.
UNITS = _table("""
    km = kilometer; m = meter; cm = centimeter; mm = millimeter; μm = micrometer; nm = nanometer; mi = mile;
    ft = foot|feet; yd yds = yard; ha = hectare; kg kgs Kg KG = kilogram; g = gram; mg = milligram;
    μg mcg = microgram; lb lbs = pound; oz = ounce; l L = liter; ml mL = milliliter; dl dL = deciliter;
    floz = fluid ounce; pkg = package;
    gal = gallon; qt = quart; tsp = teaspoon; tbsp Tbsp = tablespoon; yr yrs = year; h hr hrs = hour;
    min mins = minute; s sec secs = second; ms = millisecond; μs = microsecond; ns = nanosecond;
    mph = mile per hour|miles per hour; kph kmh = kilometer per hour|kilometers per hour;
    mpg = mile per gallon|miles per gallon; rpm = revolution per minute|revolutions per minute;
    bpm = beat per minute|beats per minute; fps = frame per second|frames per second;
    ppm = part per million|parts per million; Hz = hertz|hertz; kHz KHz = kilohertz|kilohertz;
    MHz = megahertz|megahertz; GHz = gigahertz|gigahertz; kB KB kb = kilobyte; MB mb = megabyte; GB gb Gb = gigabyte;
    TB = terabyte; KiB = kibibyte; MiB = mebibyte; GiB = gibibyte; Mb Mbit = megabit;
    kbps Kbps = kilobit per second|kilobits per second; Mbps = megabit per second|megabits per second;
    Gbps = gigabit per second|gigabits per second; px = pixel; MP = megapixel; W = watt; mW = milliwatt;
    kW = kilowatt; MW = megawatt; GW = gigawatt; Wh = watt hour; kWh = kilowatt hour; V = volt; mV = millivolt;
    kV = kilovolt; mA = milliamp; mAh = milliamp hour; Ω = ohm; dB = decibel; Pa = pascal; hPa = hectopascal;
    kPa = kilopascal; kJ = kilojoule; cal = calorie; kcal = kilocalorie; hp = horsepower|horsepower; ¢ = cent;
    °C ºC = degree Celsius|degrees Celsius; °F ºF = degree Fahrenheit|degrees Fahrenheit; ° º = degree;
    % = percent|percent; ‰ = per mille|per mille
""")
PER = {**UNITS, **_table("mo month = month; wk week = week; d day = day; year = year; hour = hour; night = night")}

# The main unit, then a comma and its hundredth, if it has one.
CURRENCIES = _table("""
    $ = dollar,cent; US$ USD = US dollar,cent; C$ CA$ CAD = Canadian dollar,cent; A$ AU$ AUD = Australian dollar,cent;
    HK$ HKD = Hong Kong dollar,cent; NZ$ NZD = New Zealand dollar,cent; S$ SGD = Singapore dollar,cent;
    R$ BRL = real|reais,centavo; € EUR = euro,cent; £ GBP = pound,penny|pence; ¥ JPY = yen|yen;
    CNY RMB = yuan|yuan; ₹ INR Rs Rs. = rupee,paisa|paise; ₩ KRW = won|won; ₽ RUB = ruble,kopek; ₿ BTC = bitcoin;
    CHF = Swiss franc,centime
""")
SCALES = _table(
    "k K thousand = thousand; m M mn MM million = million; b B bn billion = billion; T tn trillion = trillion"
)

_MONTH_NAMES = "January February March April May June July August September October November December"
MONTHS = _MONTH_NAMES.split()

ABBREVIATIONS = _table("""
    Mr. Mr = Mister; Mrs. Mrs = Missus; Ms. = Miz; Prof. = Professor; Rev. = Reverend; Gov. = Governor;
    Sen. = Senator; Rep. = Representative; Gen. = General; Col. = Colonel; Maj. = Major; Adm. = Admiral;
    Capt. = Captain; Lt. = Lieutenant; Sgt. = Sergeant; Mt. = Mount; Jr. = Junior; Sr. = Senior;
    Ave. = Avenue; Blvd. = Boulevard; Rd. = Road; Apt. = Apartment; Dept. dept. = department; Ltd. = Limited;
    Mon. = Monday; Tue. Tues. = Tuesday; Wed. = Wednesday; Thu. Thur. Thurs. = Thursday; Fri. = Friday;
    e.g. E.g. = for example; i.e. I.e. = that is; etc. = et cetera; vs. vs = versus; approx. = approximately;
    w/ = with; w/o = without; and/or = and or
""")
BEFORE_NUMBER = _table("""
    No. no. No = number; Nos. = numbers; Fig. fig. = figure; Vol. vol. = volume; Ch. ch. = chapter; p. = page;
    pp. = pages; Eq. eq. = equation; Ext. ext. = extension; ca. c. = circa
""")
SYMBOLS = {
    "&": "and",
    "+": "plus",
    "×": "times",
    "÷": "divided by",
    "±": "plus or minus",
    "≈": "about",
    "≠": "is not equal to",
    "≤": "is at most",
    "≥": "is at least",
    "→": "to",
    "@": "at",
    "%": "percent",
    "°": "degrees",
    "§": "section",
    "√": "the square root of",
    "∞": "infinity",
    "π": "pi",
}
