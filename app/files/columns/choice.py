"""Which series is the price, which are covariates, and what each is called."""

import re
from collections import Counter
from itertools import chain
from pathlib import PurePath

from spotcast.app.files import vocabulary
from spotcast.app.files.columns.candidates import Candidate, Tables, group_by, prefer
from spotcast.app.files.options import ReadOptions, is_file
from spotcast.app.files.vocabulary import bare, encoding_hint, has_name
from spotcast.model.data import kinds
from spotcast.model.data.kinds import words
from spotcast.model.errors import InputError, Notice, listing, quote
from spotcast.model.limits import MAX_NAME

Names = dict[Candidate, str]
_SUGGESTED = 6  # columns of one file


def choose_prices(tables: Tables, options: ReadOptions) -> list[Candidate]:
    """At most one from each table."""
    market, asked = options.market.name, options.price_column
    free = _unnamed_by_user(tables, options)
    if asked:
        offers = _asked_for(free, asked)
    else:
        offers = [c for c in free if c.is_price and not c.is_other_price]
        offers = offers or [c for c in free if (c.timing.label, c.column.header) == ('"ds"', "y")]  # Nixtla's
        # A table with one unnamed column of numbers can only be meant as the prices.
        alone = {c for table in tables for c in table if _is_alone(c, table)}
        offers = offers or [c for c in free if c in alone and _is_nameless(c)]
        offers = _of_the_market(offers, market)
    chosen = one_from_each(tables, offers, market)
    if len(zones_found := {c.zone for c in chosen} - {None}) > 1:
        cause = f"the files hold prices for {', '.join(sorted(map(str, zones_found)))}"
        raise InputError(chosen[0].sheet.source, f"{cause}. Choose with `market` or `price_column`")
    return chosen


def one_from_each(tables: Tables, offers: list[Candidate], market: str | None) -> list[Candidate]:
    offered = set(offers)
    return [_best(own, market) for table in tables if (own := [c for c in table if c in offered])]


def fleet_offers(tables: Tables, options: ReadOptions) -> list[Candidate]:
    """Whatever may be the price of one of many series."""
    free = _unnamed_by_user(tables, options)
    if options.price_column:
        return _asked_for(free, options.price_column)
    free = [c for c in free if not any(map(c.is_called, options.covariates or ()))]
    # Under a header like "value", the cells beside say what it is; but an id says nothing of the kind.
    unnamed = [c for c in free if c.id and c.is_generic]
    plain = {c for c in unnamed if c.keys in ((), (c.id,))}
    prices = [c for c in free if c.says_price and not c.is_other_price and c not in plain] or unnamed
    if prices or not options.all_series:
        return prices
    # Columns named only for their nodes: those of the first table, and their namesakes in the others.
    nodes = {c.label for c in tables[0] if not (c.is_other_price or c.is_outturn or is_known_ahead(c))}
    return [c for c in free if c.label in nodes]


def no_price(tables: Tables) -> InputError:
    everything = [*chain(*tables)]
    labels = listing(list(dict.fromkeys(candidate.label for candidate in everything)))
    cause = f"found no electricity price among {labels}"
    if auctions := [name for c in everything if (name := c.second_auction)]:
        cause += f": it holds only {auctions[0]}, which is another auction than the day-ahead market's"
        option = f"`price_column={auctions[0]}`"
    else:
        if any(c.is_price for c in everything):
            cause += ". Forecasts, and imbalance, fuel and partial prices, are not chosen by default"
        is_likely = len(everything) == 1 and not everything[0].known_name  # never a temperature or a load
        option = f"`price_column={everything[0].label}`" if is_likely else "`price_column`"
    return InputError(
        everything[0].sheet.source, f"{cause}. Add a file of prices, or give {option}{encoding_hint(labels)}"
    )


def _is_nameless(candidate: Candidate) -> bool:
    is_something = candidate.is_price or candidate.is_outturn or is_known_ahead(candidate)
    return candidate.is_generic and bare(candidate.column.header) != "mw" and not is_something


def _is_alone(candidate: Candidate, table: list[Candidate]) -> bool:
    """Its table has nothing else, or only the same column's rows for other zones."""
    return len(table) == 1 or bool(candidate.zone and table[0].column is table[-1].column)


def _of_the_market(offers: list[Candidate], market: str | None) -> list[Candidate]:
    # Beside other zones' columns, one that names no zone is a system price rather than this market's.
    zoned = {c.sheet for c in offers if c.zone}
    plain = {c for c in offers if not c.zone and (c.sheet not in zoned or words(c.label) == "price")}
    own = [c for c in offers if not market or c.zone == market or c in plain]
    if offers and not own:
        zones = ", ".join(dict.fromkeys(c.zone for c in offers if c.zone))
        cause = f"its prices are for {zones}, not {market}. Give that `market` or its `timezone`"
        raise InputError(offers[0].sheet.source, f"{cause}, or name the column with `price_column`")
    return own


def _asked_for(candidates: list[Candidate], asked: str) -> list[Candidate]:
    found = [c for c in candidates if c.is_called(asked)]
    if not found:
        found = candidates
        for name in filter(None, map(str.strip, asked.split(","))):
            found = [c for c in found if c.is_called(name)] or [c for c in found if c.mentions(name)]
    if not found:
        labels = listing(list(dict.fromkeys(c.label for c in candidates)))
        cause = f"nothing is called {quote(asked)}; the files have {labels}"
        raise InputError("price_column", cause + encoding_hint(labels))
    # A table may repeat a column's name in each row, as what it holds.
    by_header = {c.sheet for c in found if has_name(c.column.header, asked)}
    return [c for c in found if has_name(c.column.header, asked) or c.sheet not in by_header]


def _best(offers: list[Candidate], market: str | None) -> Candidate:
    offers = prefer(offers, lambda c: c.is_price)
    offers = prefer(offers, lambda c: not c.is_other_price)
    offers = prefer(offers, lambda c: market and c.zone == market)
    offers = prefer(offers, lambda c: words(c.column.header) in ("price", "pun"))  # Italy's national price
    offers = prefer(offers, lambda c: re.search(r"total lmp|lmp total", words(c.label)))
    if len({re.sub(kinds.CURRENCIES, "", words(c.label)) for c in offers}) == 1:
        offers = prefer(offers, lambda c: "eur" in words(c.label) or "€" in c.label)
    if len(offers) > 1:
        by_market = not market and any(c.zone for c in offers)
        remedy = "`market` or `price_column`" if by_market else "`price_column`"
        cause = f"it holds several prices: {listing([c.label for c in offers])}. Choose with {remedy}"
        raise InputError(offers[0].sheet.source, cause)
    return offers[0]


def choose_covariates(
    tables: Tables, prices: list[Candidate], zone: str | None, given: list[str] | None
) -> Names:
    names = _all_names(tables, prices, zone)
    if given is None:
        usual = _by_default(list(names), prices, zone)
        return {c: names[c] for c in usual} | {c: name for c, name in names.items() if name == "day_ahead"}
    chosen: Names = {}
    for asked in given:
        name, source = _split(asked, list(names))
        found = _called(source, names, prices, zone)
        if name:
            chosen |= dict.fromkeys(_one_series(found, name, source), name)
        else:
            chosen = {c: names[c] for c in found} | chosen
    return chosen


def _unnamed_by_user(tables: Tables, options: ReadOptions) -> list[Candidate]:
    """Those that may be the price. `name=source` makes the others covariates, however they look."""
    taken = set()
    for _, source in _typed(options):
        file, _, column = source.rpartition(":")
        for table in tables:
            own = table[0].sheet.file
            if is_file(source, own):
                taken |= set(table if len(table) == 1 else ())
            else:
                taken |= {c for c in table if c.is_called(column if is_file(file, own) else source)}
    return [candidate for candidate in chain(*tables) if candidate not in taken]


def is_known_ahead(candidate: Candidate) -> bool:
    """Only these are covariates by default: any other column might give the answer away."""
    if candidate.is_price or candidate.is_outturn:
        return False
    weather = vocabulary.MORE_WEATHER.fullmatch(bare(candidate.column.header))
    forecast = candidate.says(kinds.FORECAST) and candidate.says(vocabulary.FORECAST_QUANTITY)
    return bool(candidate.known_name or weather or forecast or candidate.is_regional)


def check_all_used(
    tables: Tables, prices: list[Candidate], covariates: Names, options: ReadOptions
) -> list[Notice]:
    """A file that contributes nothing was not given for that. Another auction's prices get only a warning."""
    files = group_by(chain(*tables), lambda c: c.sheet.file)
    used = {candidate.sheet.file for candidate in (*prices, *covariates)}
    unused = {file: own for file, own in files.items() if file not in used}
    auctions = {
        file: own[0].second_auction for file, own in unused.items() if all(c.second_auction for c in own)
    }
    idle = [own for file, own in unused.items() if file not in auctions]
    if idle and options.covariates != []:
        names = _all_names(tables, prices, options.market.name)
        likely = ([c for c in own if c.is_worth_suggesting] for own in idle)
        offered = [c for own in likely for c in prefer(own, is_known_ahead)[:_SUGGESTED]]
        alone = [c for c in offered if c.is_generic and not c.known_name and len(files[c.sheet.file]) == 1]
        listed = covariates | {c: names[c] for c in offered if c not in alone}
        labels = listing([candidate.label for candidate in idle[0]], _SUGGESTED)
        why = "is known ahead by its name" if options.covariates is None else "is among the `covariates`"
        option = naming_files(alone, listed, options) if offered else "`covariates` its name"
        cause = f"nothing in it is used: none of {labels} is the price or {why}"
        advice = f"If you know it ahead of time, give {option}. Otherwise leave the file out"
        raise InputError(idle[0][0].sheet.file, f"{cause}. {advice}")
    return [
        Notice("file_unused", f"{file} is not used: it holds only {auction}, which is another auction.")
        for file, auction in auctions.items()
    ]


def naming_files(candidates: list[Candidate], others: Names, options: ReadOptions) -> str:
    """For a message: the option that takes `others`, and names each of `candidates` after its file."""
    files = {c.sheet.file for c in candidates}
    typed = dict(_typed(options))
    items = [f"{name}={typed[name]}" if name in typed else name for name in dict.fromkeys(others.values())]
    taken = {"price", *others.values()}
    for at, candidate in enumerate(candidates, 1):
        file, kind = candidate.sheet.file, candidate.known_name or ""
        name = _as_name(PurePath(file).stem)
        name = name if kind in name else f"{kind}_{name}"
        taken.add(name := f"{name}_{at}" if name in taken else name)
        is_shared = len(files) < len(candidates) or (
            len(candidate.sheet.columns) > 1 and not candidate.is_generic
        )
        items.append(f"{name}={file}:{bare(candidate.label)}" if is_shared else f"{name}={file}")
    return f"`covariates={','.join(items)}`"


def _typed(options: ReadOptions) -> list[tuple[str, str]]:
    return [(name, of) for name, of in (_split(asked, []) for asked in options.covariates or ()) if name]


def _split(asked: str, candidates: list[Candidate]) -> tuple[str | None, str]:
    """`wind=north.csv` as a name and a source, unless a header is just that."""
    name, equals, source = asked.partition("=")
    if not (equals and name) or any(c.column.header == asked for c in candidates):
        return None, asked
    if (name := _as_name(name)) in ("", "price", "time") or not source.strip():
        raise InputError(
            "covariates", f"expected a name and a source, as in wind=north.csv; found {quote(asked)}"
        )
    return name, source.strip()


def _called(source: str, names: Names, prices: list[Candidate], market: str | None) -> list[Candidate]:
    """By a column's name, a zone, a file, or `file:column`."""
    file, _, column = source.rpartition(":")
    if of_file := {c: name for c, name in names.items() if is_file(file, c.sheet.file)}:
        names, source = of_file, column
    found = [c for c, name in names.items() if words(name) == words(source)]
    found = found or _at_the_market([c for c in names if c.is_called(source)], prices, None)
    found = found or [c for c in names if c.is_price and c.zone == source.upper()]
    if whole := [c for c in names if is_file(source, c.sheet.file)]:
        found = found or _by_default(whole, prices, market) or whole
    if not found:
        offered = listing(sorted(set(names.values()))) or "no other"
        raise InputError(
            "covariates", f"no column or file is called {quote(source)}; the files have {offered}"
        )
    return found


def _one_series(found: list[Candidate], name: str, source: str) -> list[Candidate]:
    """At most one from each table. Of a file's several columns, the one whose kind the name says."""
    if len({c.sheet for c in found}) < len(found):
        found = prefer(found, lambda c: c.known_name and f"_{c.known_name}_" in f"_{name}_")
    if len({c.sheet for c in found}) < len(found):
        cause = (
            f"{quote(source)} has several series, {listing([c.label for c in found])}, and a name needs one"
        )
        raise InputError("covariates", f"{cause}. Write {name}={found[0].sheet.file}:{bare(found[0].label)}")
    return found


def _by_default(candidates: list[Candidate], prices: list[Candidate], market: str | None) -> list[Candidate]:
    here = _at_the_market(candidates, prices, market)
    # A plain "load" beside a "load forecast" is the outturn.
    forecast = {(c.sheet, c.known_name) for c in here if c.known_name and c.says(kinds.FORECAST)}
    here = [c for c in here if c.says(kinds.FORECAST) or (c.sheet, c.known_name) not in forecast]
    return list(filter(is_known_ahead, here))


def _at_the_market(
    candidates: list[Candidate], prices: list[Candidate], market: str | None
) -> list[Candidate]:
    """Leaves out other zones' series, and a column's rows for other nodes than the price's."""
    keys = {price.sheet: price.keys for price in prices if len(price.names) == 1}
    return [
        c
        for c in candidates
        if keys.get(c.sheet, c.keys) == c.keys and (not market or c.zone in (None, market) or c.is_regional)
    ]


def _all_names(tables: Tables, prices: list[Candidate], market: str | None) -> Names:
    names: Names = {}
    priced = {price.sheet: price for price in prices}
    for table in tables:
        price = priced.get(table[0].sheet)
        names |= _names([c for c in table if c is not price], set(price.keys if price else ()), market)
    # The model knows the wind at 100 m. Where no file has that, the nearest height stands in.
    heights = {n: int(at[1]) for n in names.values() if (at := re.fullmatch(r"(?:wind_?speed_|ws)(\d+)m", n))}
    if heights and "wind_speed" not in names.values():
        nearest = min(heights, key=lambda name: abs(heights[name] - 100))
        names |= {candidate: "wind_speed" for candidate, name in names.items() if name == nearest}
    return names | dict.fromkeys(_day_ahead_prices(list(names), prices), "day_ahead")


def _day_ahead_prices(others: list[Candidate], prices: list[Candidate]) -> list[Candidate]:
    """Beside real-time prices, those whose names differ only in that: DALMP beside RTLMP."""

    def rest(price: Candidate) -> tuple[list[str], str | None]:
        name = vocabulary.REAL_TIME.sub("", vocabulary.DAY_AHEAD.sub("", words(price.label)))
        return kinds.PRICE.sub("", name).split(), price.unit

    if not (wanted := [rest(price) for price in prices if vocabulary.REAL_TIME.search(words(price.label))]):
        return []
    ahead = [c for c in others if vocabulary.DAY_AHEAD.search(words(c.label)) and not c.is_other_price]
    return [c for c in ahead if rest(c) in wanted]


def _names(candidates: list[Candidate], node: set[str], market: str | None) -> Names:
    """A known name goes to the one series of a table that has the best claim to it."""
    here = (c for c in candidates if c.known_name and (not market or c.zone in (None, market)))
    claims = group_by(here, lambda c: str(c.known_name))
    names = {}
    for name, rivals in claims.items():
        rivals = prefer(rivals, lambda c: node & set(c.keys))
        rivals = prefer(rivals, lambda c: c.says(kinds.FORECAST))
        rivals = prefer(rivals, lambda c: not c.is_regional)
        if len(rivals) == 1:
            names[rivals[0]] = name
    short = {c: _short_name(c) for c in candidates}
    taken = Counter([*short.values(), "time", "price", *map(words, vocabulary.USUAL)])
    for candidate, name in short.items():
        if taken[name] > 1 or not name:
            name = words(candidate.label) + ("" if words(candidate.label) != name else " other")
        names.setdefault(candidate, name.replace(" ", "_")[:MAX_NAME] or "other")
    return names


def _short_name(candidate: Candidate) -> str:
    """Without brackets, unless only they say what it is: `GR_WEST (WIND_STWPF)`."""
    label = candidate.label if len(candidate.names) == 1 or candidate.keys else candidate.names[-1]
    says = (vocabulary.FORECAST_QUANTITY.search(name) for name in (words(label), bare(label)))
    return words(label) if list(map(bool, says)) == [True, False] else bare(label)


def _as_name(text: str) -> str:
    """Of letters, digits and `_`, so that no spreadsheet takes it for a formula."""
    return "_".join(re.findall(r"[^\W_]+", text))[:MAX_NAME]
