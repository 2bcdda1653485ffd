"""Units and currencies as words, in the number that their amount calls for. The amount itself stays in digits."""

import re
from decimal import Decimal

from nano_tts.text.characters import CJK
from nano_tts.text.normalizing.locales import Locale, choose
from nano_tts.text.normalizing.spelling import MAX_DIGITS
from nano_tts.text.rules import Rule, any_of, before, full_stop, table

# International symbols, and CLDR's names for their units.
_UNITS = table("""
    km = length-kilometer; m = length-meter; cm = length-centimeter; mm = length-millimeter; μm = length-micrometer;
    nm = length-nanometer; ft = length-foot; km² km2 = area-square-kilometer; m² m2 = area-square-meter;
    cm² cm2 = area-square-centimeter; ha = area-hectare; m³ m3 = volume-cubic-meter; cm³ cm3 = volume-cubic-centimeter;
    l L = volume-liter; dl dL = volume-deciliter; cl = volume-centiliter; ml mL = volume-milliliter; t = mass-tonne;
    kg Kg KG = mass-kilogram; g = mass-gram; mg = mass-milligram; μg = mass-microgram; lb lbs = mass-pound;
    oz = mass-ounce; h = duration-hour; min = duration-minute; s sec = duration-second; ms = duration-millisecond;
    μs = duration-microsecond; ns = duration-nanosecond; km/h kph = speed-kilometer-per-hour;
    m/s = speed-meter-per-second; mph = speed-mile-per-hour; °C ºC = temperature-celsius;
    °F ºF = temperature-fahrenheit; ° = angle-degree; % = concentr-percent; ‰ = concentr-permille; mol = concentr-mole;
    mmol/L mmol/l = concentr-millimole-per-liter; W = power-watt; mW = power-milliwatt; kW = power-kilowatt;
    MW = power-megawatt; GW = power-gigawatt; kWh kwh = energy-kilowatt-hour; kcal = energy-kilocalorie;
    kJ = energy-kilojoule; V = electric-volt; mA = electric-milliampere; Ω = electric-ohm; Hz = frequency-hertz;
    kHz = frequency-kilohertz; MHz = frequency-megahertz; GHz = frequency-gigahertz; kB KB = digital-kilobyte;
    MB = digital-megabyte; GB = digital-gigabyte; TB = digital-terabyte; Mbit = digital-megabit; Gbit = digital-gigabit;
    mmHg = pressure-millimeter-ofhg; hPa = pressure-hectopascal; kPa = pressure-kilopascal; MPa = pressure-megapascal
""")
# A bare $, £ or ¥ could be any of several currencies, so each language's own table names those.
_SIGNS = table("""
    € = EUR; ₩ = KRW; ₽ = RUB; ₹ = INR; ₺ = TRY; ₴ = UAH; ₪ = ILS; ₫ = VND; ฿ = THB; ₱ = PHP; ₦ = NGN;
    US$ = USD; R$ = BRL; HK$ = HKD; NT$ = TWD; A$ AU$ = AUD; C$ CA$ = CAD; NZ$ = NZD; S$ = SGD; RMB = CNY
""")
_CODES = "GBP JPY CHF SEK DKK NOK PLN CZK HUF MXN ARS CLP COP AED SAR EGP IRR ZAR"
_CURRENCIES = _SIGNS | {code: code for code in [*_SIGNS.values(), *_CODES.split()]}
_MILLIONS = r"(?i:(?:m|b|tr)il+(?:i[oóa]|j[oa]|h[ãõ]|[oó]n|y[oa])\w*|(?:мил|трил)ли[оа]\w+)"
# An amount in each plural category that any of the languages has.
_SAMPLES = [Decimal(sample) for sample in ("1", "2", "3", "5", "11", "100", "0", "1.5", "1000000")]
# In Russian and Polish, the name for a fraction is the genitive singular, and that for "many" the genitive plural.
_GENITIVE = {"one": "other", "few": "many"}
# Chinese, Japanese and Korean set no space between a symbol and the next word.
_LETTER = rf"[^\W\d_{CJK}가-힣]"


class Amounts:
    def __init__(self, locale: Locale) -> None:
        self._locale = locale
        self._units = table(locale.units)
        self._currencies = table(locale.currencies)
        self._scales = table(locale.scales)
        self._samples = {locale.cldr.plural_form(sample): sample for sample in reversed(_SAMPLES)}
        self._genitive = re.compile(f"{locale.before_genitive}$")
        self.unit = rf"(?:{any_of({*_UNITS, *self._units})})(?!{_LETTER}|\d|(?<=\b\w)')"
        self.currency = rf"(?:(?<!{_LETTER})|(?=\W))(?:{any_of({*_CURRENCIES, *self._currencies})})(?!{_LETTER})"

    def rules(self) -> list[Rule]:
        locale = self._locale
        amount = rf"(?P<first>{locale.number}{re.escape(locale.word(locale.to))})?(?P<amount>{locale.number})"
        scale = rf" ?(?P<scale>{_MILLIONS}|{any_of(self._scales)})(?!{_LETTER})"
        per = rf"(?: ?/ ?(?P<per>{self.unit}|[^\W\d_]+))?"
        tail = "(?:[元円원]|[.,][-–])?"
        currency = rf"(?P<currency>{self.currency})"
        return [
            # "Euro 2024" is no amount, and in "6 руб. 35 коп." the first name has its own.
            (
                rf"(?<![\d%])(?!(?<=\d ){_LETTER}|{_LETTER}{{4}}){currency} ?{amount}(?:{scale})?{tail}{per}",
                self._money,
            ),
            (rf"{amount}(?:{scale}|[.,][-–])? ?{currency}{per}", self._money),
            (rf"(?<![\w%])% ?({locale.number})", r"\1%"),
            # Alone between words, s and t are more often words themselves.
            (rf"(?<![A-Za-z]){amount}(?:{scale})?(?! [st] \w) ?(?P<unit>{self.unit}){per}", self._measure),
            (rf"(?<=\d)(?= ?/ ?{self.unit}){per}", self._ending),
            (amount + scale, lambda m: self._counted(m) + full_stop(m)),
        ]

    def with_fraction(self, fraction: str, symbol: str, *, is_mixed: bool) -> str:
        """A fraction in words, and its unit."""
        is_part = bool(self._locale.of) and not is_mixed
        name = self._unit_name(symbol, "one" if is_part else self._locale.cldr.plural_form(Decimal("2.5")))
        fraction += f" {self._locale.of}" if is_part and " " in fraction else ""
        return self._named(fraction, name)

    def _named(self, amount: str, name: str) -> str:
        return name.replace("{}", amount) if "{}" in name else amount + self._locale.gap + name

    def _category(self, amount: str, match: re.Match[str]) -> str:
        category = self._locale.cldr.plural_form(Decimal(amount[-MAX_DIGITS:].replace(",", ".")))
        return _GENITIVE.get(category, category) if self._genitive.search(before(match)) else category

    def _counted(self, match: re.Match[str]) -> str:
        """The amount, with the start of its range and its scale."""
        amount = (match["first"] or "") + match["amount"].replace(".", self._locale.decimal_sign)
        if not match["scale"]:
            return amount
        names = self._scales.get(match["scale"], match["scale"])
        return amount + self._locale.gap + choose(names, self._category(match["amount"], match))

    def _phrase(self, name: str, match: re.Match[str]) -> str:
        locale = self._locale
        is_millions = match["amount"].endswith("000000") or (match["scale"] or "mil").lower() not in ("mil", "mila")
        counted = self._counted(match) + (f" {locale.of}" if locale.of and is_millions else "")
        return self._named(counted, name) + self._ending(match)

    def _ending(self, match: re.Match[str]) -> str:
        per = match["per"]
        if per in _UNITS or per in self._units:
            per = self._unit_name(per, "one").replace("{}", "").strip()
        return (self._locale.word(self._locale.per) + per if per else "") + full_stop(match)

    def _noun_category(self, match: re.Match[str]) -> str:
        return self._locale.cldr.plural_form(1000) if match["scale"] else self._category(match["amount"], match)

    def _unit_name(self, symbol: str, category: str) -> str:
        from babel.units import format_unit

        if self._units.get(symbol) in _UNITS:
            symbol = self._units[symbol]
        if symbol in self._units:
            return choose(self._units[symbol], category)
        # A few names stand for their number too, as Arabic's duals do. Here the number is always said.
        for sample in (self._samples.get(category), self._samples["other"]):
            phrase = format_unit(sample or 0, _UNITS[symbol], format="0", locale=self._locale.cldr)
            if re.search(r"\d", phrase):
                break
        return self._locale.gap.join(re.sub(r"\d+", "{}", phrase).split())

    def _measure(self, match: re.Match[str]) -> str:
        return self._phrase(self._unit_name(match["unit"], self._noun_category(match)), match)

    def _money(self, match: re.Match[str]) -> str:
        from babel.numbers import get_currency_name

        locale, sign, category = self._locale, match["currency"], self._noun_category(match)
        names = self._currencies.get(sign) or self._currencies.get(_CURRENCIES[sign])
        if not names:
            name = get_currency_name(_CURRENCIES[sign], self._samples[category], locale.cldr)
            return self._phrase(name, match)
        main, _, minor = names.partition(", ")
        whole, _, cents = match["amount"].replace(",", ".").partition(".")
        if not minor or not 0 < len(cents) <= 2 or match["scale"] or match["first"]:
            return self._phrase(choose(main, category), match)
        count = str(int(cents.ljust(2, "0")))
        parts = {
            "whole": f"{whole} {choose(main, self._category(whole, match))}",
            "cents": f"{count} {choose(minor, self._category(count, match))}",
        }
        template = "{whole}" if count == "0" else locale.money if whole.strip("0") else "{cents}"
        return locale.fill(template, count=count, **parts) + self._ending(match)
