"""Random tables, and random expressions over them that both we and DuckDB can read."""

import re
import struct
import uuid
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

ROWS = 96
DAY = 86_400
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Summer time of an hour and of half of one, changes at and over midnight, an odd offset, and a day that was skipped.
ZONES = ["UTC", "America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo", "America/St_Johns"]
ZONES += ["Asia/Kathmandu", "Pacific/Apia"]
# Seconds at which one of those changed its clocks.
CHANGES = [1710054000, 1730613600, 1712415600, 1728142200, 1541300400, 1550368800, 1162089060, 504901800, 1325239200]

WORDS = ["", "a", "ab", "Oslo", "  Lyon ", "aXbxA", "50%", "a.b", "a\tb\n", "twelve chars", "thirteen char"]
WORDS += ["A string that is too long for a view ", "abababababababababab"]
FOREIGN_WORDS = [
    "é",
    "Zürich",
    "Straße",
    "İı",
    "ΟΔΟΣ",
    "ǅᾳŉ",
    "\u00a0日本語\u3000",
    "e\u0301",
    "👨‍👩 and a longer tail",
]
NUMERALS = ["0", "1", "-1", " 12 ", "+7", "127", "128", "-129", "2.5", "-0.5", ".5", "1.", "1e2", "15e-1", "1_000"]
NUMERALS += ["0x1F", "0b11", "9223372036854775808", "1.005", "123456789.123456789", "1e400", "nan", "-inf", "1e", "--1"]
NUMERALS += ["true", "F", "yes"]
MOMENTS = ["2024-02-29", "2023-02-29", "2024-3-1", "2024/03/10 02:30:00", "1969-12-31T23:59:59.9999", "0001-01-01"]
MOMENTS += ["2024-11-03 01:30", "2024-01-01 12:00:00+05:30", "2024-01-01 00:00:00Z", "0044-03-15 (BC)", "12345-06-07"]
MOMENTS += ["2024-01-01 24:00:00", "12:34:56.789", "1:02", "25:00:00", "550e8400-e29b-41d4-a716-446655440000"]
FLOATS = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, 0.1, 1.005, 127.5, 1e-5, 1e15, 1e16]
EXTREME_FLOATS = [float("nan"), float("inf"), float("-inf"), 2.0**31, 2.0**63, -(2.0**63), 3e38, 1e-40, 16777217.0]


class Values:
    """Makes single values. With the chance `extremes`, one is from the ends of its type."""

    def __init__(self, random, extremes):
        self.random = random
        self.extremes = extremes

    def is_extreme(self):
        return self.random.random() < self.extremes

    def between(self, least, greatest, usual):
        if not self.is_extreme():
            return self.random.randint(max(least, -usual), min(greatest, usual))
        anywhere = self.random.randint(least, greatest)
        shortened = anywhere >> self.random.randrange(greatest.bit_length())
        return self.random.choice([least, least + 1, greatest - 1, greatest, anywhere, shortened])

    def integer(self, type):
        count = 2**type.bit_width
        least = -count // 2 if pa.types.is_signed_integer(type) else 0
        return self.between(least, least + count - 1, self.random.choice([3, 11, 100]))

    def decimal(self, type):
        greatest = 10**type.precision - 1
        digits = self.between(-greatest, greatest, 30 * 10**type.scale)
        if self.random.random() < 0.3:
            # Halves, for rounding.
            half = 5 * 10 ** self.random.randrange(max(type.scale, 1))
            digits = abs(digits) // half * half * self.random.choice([-1, 1])
        return Decimal(f"{digits}e-{type.scale}")

    def float(self, type):
        if self.is_extreme():
            wide = [1.7e308, -1e300, 5e-324] if type == pa.float64() else []
            return self.random.choice(EXTREME_FLOATS + wide)
        value = self.random.choice([self.random.choice(FLOATS), round(self.random.uniform(-200, 200), 3)])
        return value if type == pa.float64() else struct.unpack("f", struct.pack("f", value))[0]

    def seconds(self):
        if self.random.random() < 0.4:
            days = self.random.choice([0, 0, 1, -1, 30, -31])
            return self.random.choice(CHANGES) + days * DAY + self.random.randint(-4, 4) * 1800
        return self.random.randint(-20_000, 50_000) * DAY + self.random.choice([0, -1, self.random.randrange(DAY)])

    def date(self, _):
        # DuckDB takes the very last values for infinities.
        if self.is_extreme():
            return self.random.choice([self.between(2 - 2**31, 2**31 - 2, 10**6), -719_163, -719_529, 2_932_897])
        return self.seconds() // DAY

    def midnight(self, _):
        return self.seconds() // DAY * DAY * PER_SECOND["ms"]

    def timestamp(self, type):
        per_second = PER_SECOND[type.unit]
        if self.is_extreme():
            # DuckDB works in microseconds, and in a zone with doubles of milliseconds.
            greatest = min(9 * 10**18, (10**12 if type.tz else 9 * 10**12) * per_second)
            return self.between(-greatest, greatest, greatest // 50)
        return self.seconds() * per_second + self.random.choice([0, per_second - 1, self.random.randrange(per_second)])

    def time(self, type):
        day = DAY * PER_SECOND[type.unit]
        return self.random.choice([0, day - 1, day // 2, self.random.randrange(day), self.random.randrange(day)])

    def duration(self, type):
        return self.random.randint(-3 * DAY, 3 * DAY) * PER_SECOND[type.unit] // self.random.choice([1, 7, 1000])

    def nullable(self, value):
        return None if self.random.random() < 0.15 else value

    def list(self, element):
        return [self.nullable(element()) for _ in range(self.random.choice([0, 1, 2, 3, 5]))]


def columns_of(values, zone):
    """For each kind of expression, the types of its columns, and what makes a value of such a type."""
    random = values.random

    def one_of(choices):
        return lambda _: random.choice(choices)

    def word():
        return random.choice(WORDS[:6])

    def entries(_):
        return [(key, values.nullable(random.randint(-5, 5))) for key in random.sample(WORDS[:6], random.randrange(4))]

    def vector(type):
        return [random.choice([0.0, 1.0, random.randint(-999, 999) / 64]) for _ in range(type.list_size)]

    integers = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    decimals = [(4, 2), (3, 3), (9, 0), (15, 2), (18, 6), (24, 4), (38, 10)]
    return {
        "int": [(type, values.integer) for type in integers],
        "small": [(pa.int32(), lambda _: random.randint(-7, 7))],
        "decimal": [(pa.decimal128(*size), values.decimal) for size in decimals],
        "float": [(pa.float32(), values.float), (pa.float64(), values.float), (pa.float64(), values.float)],
        "bool": [(pa.bool_(), one_of([False, True]))],
        "text": [
            (pa.string(), one_of(WORDS)),
            (pa.large_string(), one_of(WORDS + FOREIGN_WORDS)),
            (pa.dictionary(pa.int8(), pa.string()), one_of(WORDS[:4] + FOREIGN_WORDS[:5])),
        ],
        "numeral": [(pa.string(), one_of(NUMERALS))],
        "written": [(pa.string(), one_of(MOMENTS))],
        "blob": [(pa.binary(), one_of([b"", b"a", b"\x00\xff'\\", b"thirteen bytes"]))],
        "uuid": [(pa.uuid(), lambda _: uuid.UUID(int=random.getrandbits(128)).bytes)],
        "date": [(pa.date32(), values.date), (pa.date32(), values.date), (pa.date64(), values.midnight)],
        "timestamp": [(pa.timestamp(unit), values.timestamp) for unit in PER_SECOND],
        "zoned": [(pa.timestamp(unit, zone), values.timestamp) for unit in ["us", "us", "ms"]],
        "time": [(pa.time64("us"), values.time), (pa.time32("ms"), values.time)],
        "duration": [(pa.duration("us"), values.duration), (pa.duration("s"), values.duration)],
        "ints": [(pa.list_(pa.int32()), lambda _: values.list(lambda: values.integer(pa.int32())))],
        "texts": [(pa.large_list(pa.string()), lambda _: values.list(word))],
        "map": [(pa.map_(pa.string(), pa.int64()), entries)],
        "vector": [(pa.list_(type, 3), vector) for type in [pa.float32(), pa.float32(), pa.float64()]],
        "long_vector": [(pa.list_(pa.float32(), 19), vector), (pa.list_(pa.float32(), 19), vector)],
    }


def random_column(random, type, make):
    """Values in a pattern that the writer stores as a constant, a dictionary, runs, or plainly."""
    nulls = random.choice([0, 0, 0.1, 0.3])
    pattern = random.choice(["constant", "few", "few", "runs", "runs", "plain", "plain", "plain"])
    count = {"constant": 1, "few": 4, "runs": 4, "plain": ROWS}[pattern]
    distinct = [None if random.random() < nulls else make(type) for _ in range(count)]
    if pattern == "few":
        return pa.array(random.choices(distinct, k=ROWS), type)
    return pa.array([distinct[row * count // ROWS] for row in range(ROWS)], type)


def random_table(random, zone):
    """A table whose columns are named for their kind, such as `int_3`, and `id`."""
    values = Values(random, extremes=random.choice([0, 0.03, 0.2]))
    columns = {"id": pa.array(range(ROWS), pa.int32())}
    for kind, types in columns_of(values, zone).items():
        for index, (type, make) in enumerate(types):
            columns[f"{kind}_{index}"] = random_column(random, type, make)
    return pa.table(columns)


def quoted(texts):
    return ["'" + text + "'" for text in texts]


def split(text):
    return text.split("; ")


DATE_PARTS = "millennium century decade year isoyear quarter month week day dow isodow doy"
TIME_PARTS = "hour minute second millisecond microsecond"
PATTERNS = [r"a", r"^a", r"b$", r"^\w+$", r"\d", r"\s\S", r"a.b", r"(ab){2,}", r"[^a-z]", r"\bch", r"(?i)oslo|é"]
PATTERNS += [r"a{", r"[[:upper:]&]", r"\Qa.\E", r"^.{2}$", r"\p{Greek}", r"[\W-]", r""]

# What may be written in place of `{name}`. None of it is an expression of its own.
WORDINGS = {
    "compare": split("=; <>; <; <=; >; >=; IS DISTINCT FROM"),
    "arithmetic": split("+; -; *; %"),
    "sign": split("+; -"),
    "cast": split("CAST; TRY_CAST"),
    "int_type": split("TINYINT; SMALLINT; INTEGER; BIGINT; UTINYINT; USMALLINT; UINTEGER; UBIGINT; HUGEINT"),
    "decimal_type": split("DECIMAL; DECIMAL(4, 1); DECIMAL(9, 4); DECIMAL(18, 0); DECIMAL(20, 2); DECIMAL(38, 12)"),
    "float_type": split("FLOAT; DOUBLE"),
    "timestamp_type": split("TIMESTAMP; TIMESTAMP_MS; TIMESTAMP_NS; TIMESTAMP_S"),
    "places": split("0; 1; 2; 5; -1; -2; -20; 30"),
    "date_field": split("year; quarter; month; week; day; dayofweek; isodow; dayofyear"),
    "time_field": split("hour; minute; second"),
    "part": (DATE_PARTS + " " + TIME_PARTS).split(),
    "time_part": TIME_PARTS.split(),
    "trim": split("trim; ltrim; rtrim"),
    "search": split("starts_with; ends_with; contains"),
    "pattern": quoted(PATTERNS),
    "like": quoted(["a%", "%b", "%a%", "_", "O_lo", "%", "%\\%"]),
    "measure": split("array_distance; array_cosine_similarity; array_inner_product"),
    "interval": split(
        "INTERVAL 1 DAY; INTERVAL 1 MONTH; INTERVAL 13 MONTH; INTERVAL 1 YEAR; INTERVAL 90 MINUTE; INTERVAL 2 WEEK; "
        "INTERVAL '-1 month'; INTERVAL '1 month 1 day'; INTERVAL '1 day 3 hours'; INTERVAL '1 month -30 days 2 hours'; "
        "INTERVAL '1 microsecond'; INTERVAL 3000 YEAR; INTERVAL '24 hours'"
    ),
}

# Kinds that stand for any of several.
UNIONS = {
    "number": ["int", "int", "decimal", "float"],
    "exact": ["int", "decimal"],
    "moment": ["date", "timestamp", "zoned"],
    "local": ["date", "timestamp"],
    "printable": ["int", "decimal", "float", "bool", "date", "timestamp", "zoned", "time", "blob", "uuid"],
}

LITERALS = {
    "int": split("0; 1; 2; 3; -1; -7; 10; 100; 127; -128; 255; 1000; 2147483647; 3000000000; 9223372036854775807"),
    "small": split("0; 1; 2; 3; -1; -2; 5; -9; 13"),
    "decimal": split("0.5; 1.0; -1.5; 2.25; 0.001; 100.10; 0.0; 12345678901234567890.5"),
    "float": split("0e0; 1e0; -2.5e0; 1e-1; 1e10; 1e308; 'nan'::DOUBLE; 'inf'::DOUBLE; 1.5::FLOAT"),
    "bool": split("true; false"),
    "text": quoted(["", "a", "ab", " ", "Oslo", "xa", "é", "b", "thirteen char"]),
    "numeral": quoted(["1", "2.5"]),
    "date": split("DATE '2024-02-29'; DATE '1970-01-01'; DATE '2024-03-10'; DATE '0001-01-01'; DATE '9999-12-31'"),
    "timestamp": split("TIMESTAMP '2024-01-31 12:30:00'; TIMESTAMP '1969-12-31 23:59:59.5'; TIMESTAMP '2024-03-10'"),
    "time": split("TIME '00:00:00'; TIME '12:34:56.789'"),
    "ints": split("[1, 2, 3]; [0, NULL]"),
    "texts": split("['a', 'Oslo']"),
}

# The forms that any kind has, where `{same}` is that kind.
CHOICES = split(
    "CASE WHEN {bool} THEN {same} ELSE {same} END; CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END; "
    "coalesce({same}, {same}); nullif({same}, {same}); least({same}, {same}); greatest({same}, {same}, {same})"
)

FORMS = {
    "int": split(
        "{int} {arithmetic} {int}; {int} {arithmetic} {int}; {int} {sign} {small}; {int} // {int}; -{int}; abs({int}); "
        "round({int}, {places}); round({int}, {small}); {cast}({number} AS {int_type}); {cast}({bool} AS {int_type}); "
        "{cast}({numeral} AS {int_type}); length({text}); len({ints}); len({texts}); {ints}[{small}]; {map}[{text}]; "
        "{date_field}({moment}); {time_field}({moment}); {time_field}({time}); extract({part} FROM {moment}); "
        "date_part('{time_part}', {time}); {date} - {date}; {int} + NULL; coalesce(NULL, {int}); "
        "CASE {small} WHEN 1 THEN {int} WHEN {small} THEN {int} ELSE NULL END"
    ),
    "decimal": split(
        "{decimal} {arithmetic} {exact}; {exact} {arithmetic} {decimal}; {decimal} {sign} {decimal}; -{decimal}; "
        "abs({decimal}); round({decimal}); round({decimal}, {places}); floor({decimal}); ceil({decimal}); "
        "{cast}({number} AS {decimal_type}); {cast}({numeral} AS {decimal_type}); coalesce({decimal}, {int}); "
        "least({int}, {decimal})"
    ),
    "float": split(
        "{float} {arithmetic} {number}; {number} {arithmetic} {float}; {number} / {number}; {float} // {number}; "
        "{decimal} // {exact}; -{float}; abs({float}); round({float}); round({float}, {places}); floor({float}); "
        "round({float}, {small}); ceil({float}); floor({int}); {cast}({number} AS {float_type}); epoch({moment}); "
        "{cast}({numeral} AS {float_type}); greatest({float}, {number}); epoch({time}); epoch({local} - {timestamp}); "
        "sqrt({number}); ln({number}); pow({number}, {small}); "
        "epoch({duration} * {small}); epoch({duration} {sign} {duration}); {measure}({vector}, {vector}); "
        "{measure}({long_vector}, {long_vector}); {measure}({vector}, [1, 0.5, -2]::FLOAT[3]); {vector}[{small}]"
    ),
    "text": split(
        "{text} || {text}; {text} || {printable}; lower({text}); upper({text}); {trim}({text}); "
        "{trim}({text}, {text}); substring({text}, {small}); substring({text}, {small}, {small}); {text}[{small}]; "
        "left({text}, {small}); right({text}, {small}); "
        "substring({text} FROM {small} FOR {small}); CAST({printable} AS VARCHAR); {texts}[{small}]"
    ),
    "numeral": split("CAST({number} AS VARCHAR)"),
    "written": split("CAST({moment} AS VARCHAR); CAST({time} AS VARCHAR)"),
    "bool": split(
        "{int} {compare} {int}; {exact} {compare} {exact}; {float} {compare} {number}; {text} {compare} {text}; "
        "{local} {compare} {local}; {zoned} {compare} {zoned}; {time} {compare} {time}; {bool} {compare} {bool}; "
        "{int} {compare} {small}; {decimal} {compare} 1.5; {float} {compare} 2; {moment} {compare} '2024-03-10'; "
        "{date_field}({moment}) {compare} {small}; year({moment}) {compare} 2024; {uuid} {compare} {uuid}; "
        "{exact} BETWEEN {exact} AND {exact}; {int} IN ({int}, 1, 2); {text} NOT IN ('a', 'oslo', ''); "
        "{zoned} {compare} {date}; date({zoned}) {compare} {date}; "
        "{bool} AND {bool}; {bool} OR {bool}; NOT {bool}; {printable} IS NULL; {text} IS NOT NULL; "
        "{text} LIKE {like}; {search}({text}, {text}); regexp_matches({text}, {pattern}); "
        "regexp_matches({text}, {pattern}, 'is'); list_contains({ints}, {exact}); list_contains({texts}, {text}); "
        "contains({map}, {text}); {cast}({number} AS BOOLEAN); {cast}({numeral} AS BOOLEAN); isnan({number})"
    ),
    "date": split("{date} {sign} {small}; {small} + {date}; {cast}({moment} AS DATE); {cast}({written} AS DATE)"),
    "timestamp": split(
        "{local} {sign} {interval}; {interval} + {local}; {local} {sign} {duration}; {date} + {time}; "
        "date_trunc('{part}', {local}); {cast}({local} AS {timestamp_type}); {cast}({zoned} AS TIMESTAMP); "
        "{cast}({written} AS {timestamp_type}); {local} + {small} * INTERVAL 5 MONTH; coalesce({timestamp}, {date}); "
        "{local} - INTERVAL ({small}) DAY"
    ),
    "zoned": split(
        "{zoned} {sign} {interval}; {zoned} {sign} {duration}; date_trunc('{part}', {zoned}); "
        "{zoned} {sign} INTERVAL ({small}) DAY; coalesce({zoned}, {date}); "
        "coalesce({zoned}, '2024-11-03 01:30:00'); least({zoned}, TIMESTAMP '2024-03-10 02:30:00')"
    ),
    "time": split(
        "{time} {sign} {interval}; {time} {sign} {duration}; CAST({timestamp} AS TIME); {cast}({written} AS TIME)"
    ),
    "blob": split("{blob} || {blob}; {cast}({text} AS BLOB)"),
    "uuid": split("TRY_CAST({written} AS UUID); CAST(CAST({uuid} AS VARCHAR) AS UUID)"),
    "ints": split("[{int}, {int}]; {ints} || {ints}; {cast}({ints} AS {int_type}[])"),
    "texts": split("[{text}, {text}, NULL]; {texts} || {texts}; CAST({ints} AS VARCHAR[])"),
}
RESULT_KINDS = 4 * ["int", "bool"] + 3 * ["decimal", "float", "text", "timestamp", "zoned"] + list(FORMS)


@dataclass
class Expression:
    sql: str
    # The outermost step, with `_` for each argument, as in `round(_, 2)`. A leaf has none.
    form: str = ""
    arguments: tuple = ()


def random_expression(random, names, kind, depth):
    """An expression of a kind, over the columns that `names` lists for each kind."""
    kind = random.choice(UNIONS.get(kind, [kind]))
    if depth == 0 or kind not in FORMS:
        if kind in LITERALS and random.random() < 0.3:
            return Expression(random.choice(LITERALS[kind]))
        return Expression(random.choice(names[kind]))

    template = random.choice(CHOICES if random.random() < 0.15 else FORMS[kind])
    sql = ""
    form = ""
    arguments = []
    # The names in braces are at the odd positions.
    for position, piece in enumerate(re.split(r"\{(\w+)\}", template)):
        if position % 2 == 0 or piece in WORDINGS:
            wording = random.choice(WORDINGS[piece]) if position % 2 else piece
            sql += wording
            form += wording
        else:
            argument = random_expression(random, names, kind if piece == "same" else piece, random.randrange(depth))
            arguments.append(argument)
            sql += argument.sql if argument.sql.isidentifier() else f"({argument.sql})"
            form += "_"
    return Expression(sql, form, tuple(arguments))
