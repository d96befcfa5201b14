"""Seeded tables of kinds that no package bundles. As in real ones, values are skewed and columns are related."""

import json
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

# The first of March 2024, in microseconds.
START = 1_709_251_200_000_000
SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in ("a", "e", "i", "o", "u", "an", "er")]


def skewed(random: Generator, choices: int, rows: int, exponent: float = 1.1) -> NDArray[np.int64]:
    """Numbers below `choices`, of which the first are the most frequent, by Zipf's law."""
    weights = 1 / np.arange(1, choices + 1) ** exponent
    return random.choice(choices, rows, p=weights / weights.sum())


def pick(random: Generator, values: Sequence[object] | NDArray[Any], rows: int, exponent: float = 1.1) -> pa.Array:
    return pa.array(values).take(skewed(random, len(values), rows, exponent))


def words(random: Generator, count: int) -> list[str]:
    return [
        "".join(SYLLABLES[n] for n in random.integers(0, len(SYLLABLES), size)) for size in random.integers(2, 5, count)
    ]


def hex_strings(random: Generator, count: int, size: int) -> list[str]:
    """Each stands for `size` random bytes."""
    digits = random.bytes(count * size).hex()
    return [digits[start : start + 2 * size] for start in range(0, len(digits), 2 * size)]


def uuids(random: Generator, count: int) -> list[str]:
    return [str(uuid.UUID(digits, version=4)) for digits in hex_strings(random, count, 16)]


def arrivals(random: Generator, rows: int, mean_gap: float) -> pa.Array:
    """Ascending times, which come in bursts. The gap is in microseconds."""
    gaps = random.gamma(0.4, mean_gap / 0.4, rows).astype(np.int64)
    return pa.array(START + gaps.cumsum(), pa.timestamp("us", "UTC"))


def with_nulls(random: Generator, values: pa.Array, share: float) -> pa.Array:
    return pc.if_else(random.random(len(values)) < share, None, values)


def offsets_of(lengths: NDArray[np.int64]) -> pa.Array:
    return pa.array(np.concatenate([[0], lengths.cumsum()]), pa.int32())


def joined(*parts: str | pa.Array | NDArray[Any]) -> pa.Array:
    """For each row, the parts as one string."""
    texts = [part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, "")


def clicks(rows: int, first_id: int = 0) -> pa.Table:
    """Five plain columns, for the benchmarks in which the shape of a table matters more than its values."""
    random = default_rng(first_id)
    return pa.table(
        {
            "id": first_id + np.arange(rows),
            "user": random.integers(0, 1 << 62, rows),
            "amount": random.integers(0, 100_000, rows) / 100,
            "kind": pick(random, ["view", "click", "buy", "leave"], rows, 0),
            "note": joined("order ", random.integers(0, 1 << 30, rows)),
        }
    )


def events(rows: int = 150_000) -> pa.Table:
    """What an app reports: structs, a map, and a payload of JSON text."""
    random = default_rng(1)
    # A session's events are close together, and share a user and a device.
    session = np.maximum(np.arange(rows) // 12 - random.integers(0, 40, rows), 0)
    sessions = int(session.max()) + 1
    vocabulary = words(random, 3000)
    device = {
        "system": pick(random, ["Android", "iOS", "Windows", "macOS", "Linux"], sessions),
        "version": joined(random.integers(9, 18, sessions), ".", skewed(random, 8, sessions)),
        "width": pick(random, [390, 412, 1920, 360, 1440, 2560, 768], sessions),
        "is_dark": pa.array(random.random(sessions) < 0.4),
    }
    tag_counts = random.integers(0, 4, rows)
    tag_names = pa.array(["campaign", "experiment", "referrer"]).take([n for count in tag_counts for n in range(count)])
    tags = pa.MapArray.from_arrays(offsets_of(tag_counts), tag_names, pick(random, vocabulary, len(tag_names)))

    def payload(product: int, position: int) -> str:
        item = {"sku": f"SKU-{product * 7919 % 10**6:06}", "name": vocabulary[product], "price": product % 200 + 0.99}
        return json.dumps({"item": item, "position": position, "in_stock": product % 9 != 0})

    payloads = map(payload, skewed(random, len(vocabulary), rows).tolist(), skewed(random, 60, rows).tolist())
    return pa.table(
        {
            "time": arrivals(random, rows, 200_000),
            "session": pa.array(uuids(random, sessions)).take(session),
            "user": random.integers(0, 5_000_000, sessions)[session],
            "kind": pick(random, ["view", "scroll", "click", "search", "add_to_cart", "purchase"], rows),
            "device": pa.StructArray.from_arrays(list(device.values()), list(device)).take(session),
            "tags": tags,
            "payload": with_nulls(random, pa.array(list(payloads)), 0.2),
        }
    )


def ledger(rows: int = 200_000) -> pa.Table:
    """A blockchain's transfers: hashes as text and as bytes, repeated addresses, and large decimals."""
    random = default_rng(2)
    block = np.cumsum(random.random(rows) < 1 / 150)
    addresses = ["0x" + digits for digits in hex_strings(random, 60_000, 20)]
    amounts = joined(skewed(random, 5000, rows), pick(random, ["0" * zeros for zeros in range(17, 9, -1)], rows))
    return pa.table(
        {
            "block": 19_000_000 + block,
            "block_hash": pa.array([random.bytes(32) for _ in range(block[-1] + 1)]).take(block),
            "time": pa.array(START + block * 12_000_000, pa.timestamp("us", "UTC")),
            "position": (np.arange(rows) - np.searchsorted(block, block)).astype(np.int32),
            "hash": joined("0x", pa.array(hex_strings(random, rows, 32))),
            "sender": pick(random, addresses, rows, 0.7),
            "receiver": with_nulls(random, pick(random, addresses, rows), 0.002),
            "amount": amounts.cast(pa.decimal128(38, 0)),
            "gas": np.where(random.random(rows) < 0.35, 21_000, random.lognormal(11.5, 0.8, rows).astype(np.int64)),
            "gas_price": (random.lognormal(24, 0.2, block[-1] + 1)[block] + skewed(random, 30, rows) * 1e8).astype(
                np.int64
            ),
            "succeeded": random.random(rows) < 0.97,
        }
    )


def sensors(stations: int = 50, readings: int = 20_000) -> pa.Table:
    """A reading a minute, one station after another: slow curves with noise, a counter, and gaps."""
    random = default_rng(3)
    shape = (stations, readings)
    minute = np.arange(readings)
    daily = np.sin(minute * 2 * np.pi / 1440)

    def wandering(middle: float, swing: float, step: float) -> NDArray[np.float64]:
        return np.ravel(middle + swing * daily + random.normal(0, step, shape).cumsum(axis=1))

    is_offline = np.repeat(random.random(stations * readings // 100) < 0.02, 100)
    milliseconds = START // 1000 + minute * 60_000 + random.integers(0, 40, shape)
    return pa.table(
        {
            "station": pa.array(words(random, stations)).take(np.repeat(np.arange(stations), readings)),
            "time": pa.array(milliseconds.ravel(), pa.timestamp("ms")),
            "temperature": pa.array(wandering(12, 6, 0.04).round(2), mask=is_offline),
            "humidity": pa.array(wandering(65, -15, 0.1).clip(0, 100).round(1).astype(np.float32), mask=is_offline),
            "pressure": wandering(1013, 1, 0.03).round(1),
            "vibration": random.normal(0, 0.02, stations * readings).astype(np.float32),
            "rain": np.where(wandering(0, 0, 0.05) > 5, skewed(random, 40, stations * readings) / 5, 0),
            "energy": random.poisson(30, shape).cumsum(axis=1).ravel(),
            "status": np.where(is_offline, "offline", "ok"),
        }
    )


def server_logs(rows: int = 250_000) -> pa.Table:
    """The lines that a few services log, from templates with variable parts, beside some fields parsed from them."""
    random = default_rng(4)
    names = words(random, 2000)
    client = pick(random, [".".join(map(str, parts)) for parts in random.integers(1, 255, (8000, 4))], rows)
    path = joined("/", pick(random, ["api/v2", "static", "shop", "account"], rows), "/", pick(random, names, rows))
    # Lines that are close together often belong to one request.
    request = pa.array(uuids(random, rows // 4 + 8)).take(np.arange(rows) // 4 + random.integers(0, 8, rows))
    took = random.lognormal(3, 1.2, rows).astype(np.int32)
    size = random.lognormal(8, 1.5, rows).astype(np.int64)
    user = pick(random, names, rows)
    port = random.integers(32_768, 61_000, rows)
    block = 1_073_741_825 + np.arange(rows) // 20 + random.integers(0, 50, rows)
    status = pick(random, [200, 304, 404, 302, 500], rows, 2.5)
    agents = [
        f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{release}.0.0.0 Safari/537.36"
        for release in range(122, 105, -1)
        for system in ("Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "Linux; Android 10; K")
    ]
    # A level, a service and a message, the most frequent first.
    templates = [
        (
            "INFO",
            "gateway",
            joined(client, ' "GET ', path, ' HTTP/1.1" ', status, " ", size, ' "', pick(random, agents, rows), '"'),
        ),
        ("INFO", "orders", joined("Completed request ", request, " for user ", user, " in ", took, " ms")),
        ("DEBUG", "cache", joined("Cache miss for key ", path, ":", user, ", loading from the primary store")),
        ("INFO", "storage", joined("Received block blk_", block, " of size ", size, " from /", client, ":", port)),
        ("INFO", "sshd", joined("Accepted publickey for ", user, " from ", client, " port ", port, " ssh2")),
        (
            "DEBUG",
            "orders",
            joined("SELECT id, state, total FROM orders WHERE customer = '", user, "' took ", took, " ms"),
        ),
        ("WARN", "sshd", joined("Failed password for invalid user ", user, " from ", client, " port ", port, " ssh2")),
        ("WARN", "storage", joined("Slow write of blk_", block, " to mirror took ", took, " ms (threshold=300 ms)")),
        ("ERROR", "orders", joined("Request ", request, " failed: java.net.SocketTimeoutException: Read timed out")),
    ]
    levels, services, messages = zip(*templates, strict=True)
    template = skewed(random, len(templates), rows)
    time = arrivals(random, rows, 30_000)
    host = pick(random, [f"node-{number:02}" for number in range(24)], rows, 0.3)
    level = pa.array(levels).take(template)
    service = pa.array(services).take(template)
    process = 1000 + 37 * skewed(random, 40, rows)
    line = joined(time, " ", host, " ", service, "[", process, "] ", level, " ", pc.choose(template, *messages))
    return pa.table({"time": time, "host": host, "service": service, "level": level, "took": took, "line": line})


def survey(rows: int = 25_000, questions: int = 300) -> pa.Table:
    """A wide table of answers on short scales. Whole sections are skipped, and a person's answers agree."""
    random = default_rng(5)
    opinion = random.normal(0, 1, rows)
    labels = pa.array(["Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree"])
    columns = {
        "respondent": pa.array(100_000 + np.arange(rows)),
        "weight": pa.array(random.lognormal(0, 0.5, rows).round(6)),
        "age": pa.array(random.integers(18, 90, rows)),
        "job": with_nulls(random, pick(random, words(random, 1500), rows), 0.3),
    }
    for number in range(questions):
        if number % 15 == 0:
            is_skipped = random.random(rows) < random.choice([0.01, 0.05, 0.5, 0.9])
        score = (opinion * random.uniform(-1, 1) + random.normal(random.uniform(1, 3), 0.8, rows)).round().clip(0, 4)
        answer = pa.array(score.astype(np.int64), mask=is_skipped)
        # Statistics programs export their codes as floats.
        forms = [answer, answer.cast(pa.float64()), labels.take(answer), pc.greater(answer, 2)]
        columns[f"q{number}"] = forms[number % len(forms)]
    return pa.table(columns)


def trades(rows: int = 1_000_000) -> pa.Table:
    """A stock exchange's tape: each symbol's price moves by cents, and most sizes are round."""
    random = default_rng(6)
    symbols = sorted({word[:4].upper() for word in words(random, 600)})
    symbol = random.permutation(len(symbols))[skewed(random, len(symbols), rows, 0.9)]
    cents = np.empty(rows, np.int64)
    for number in range(len(symbols)):
        own = np.flatnonzero(symbol == number)
        cents[own] = int(random.lognormal(8.7, 0.7)) + random.choice([-1, 0, 0, 0, 1], len(own)).cumsum()
    nanoseconds = arrivals(random, rows, 20_000).cast(pa.int64()).to_numpy() * 1000 + random.integers(0, 1000, rows)
    size = np.where(
        random.random(rows) < 0.6, 100 * (1 + skewed(random, 50, rows, 2)), 1 + skewed(random, 99, rows, 0.7)
    )
    return pa.table(
        {
            "time": pa.array(np.sort(nanoseconds), pa.timestamp("ns", "America/New_York")),
            "sequence": random.geometric(0.2, rows).cumsum(),
            "symbol": pa.array(symbols).take(symbol),
            "price": cents / 100,
            "size": size.astype(np.int32),
            "bid": (cents - skewed(random, 6, rows, 2)) / 100,
            "ask": (cents + skewed(random, 6, rows, 2)) / 100,
            "venue": pick(random, list("DQNPZKVYJX"), rows),
            "is_buy": random.random(rows) < 0.5,
        }
    )


def variants(rows: int = 200_000, samples: int = 100) -> pa.Table:
    """Genetic variants by position, with a list of genotypes in which most variants are rare."""
    random = default_rng(7)
    chromosome = np.sort(skewed(random, 22, rows, 0.5))
    distance = random.geometric(1 / 3000, rows).cumsum()
    frequency = random.beta(0.15, 2, rows)
    genotypes = random.binomial(2, frequency[:, None], (rows, samples)).astype(np.int8)
    carriers = genotypes.sum(axis=1)
    depth = random.poisson(30 * samples, rows)
    alleles = [*"GCAT", *("".join(random.choice(list("ACGT"), size)) for size in random.integers(2, 20, 500))]
    genes = pa.array([word.upper() for word in words(random, rows // 40 + 1)]).take(np.arange(rows) // 40)
    return pa.table(
        {
            "chromosome": joined("chr", chromosome + 1),
            "position": (distance - distance[np.searchsorted(chromosome, chromosome)] + 10_000).astype(np.int32),
            "id": with_nulls(random, joined("rs", random.integers(1000, 900_000_000, rows)), 0.3),
            "reference": pick(random, alleles, rows, 1.6),
            "alternate": pick(random, ["A", "T", "G", "C", *alleles[4:]], rows, 1.6),
            "quality": random.lognormal(6, 1.5, rows).round(2).astype(np.float32),
            "filter": pick(random, ["PASS", "LowQual", "ExcessHet"], rows, 4),
            "gene": with_nulls(random, genes, 0.4),
            "info": joined("AC=", carriers, ";AF=", carriers / (2 * samples), f";AN={2 * samples};DP=", depth),
            "genotypes": pa.ListArray.from_arrays(offsets_of(np.full(rows, samples)), genotypes.ravel()),
        }
    )


def vectors(rows: int = 25_000, dimensions: int = 384) -> pa.Table:
    """Embeddings: unit vectors in clusters, whose floats use all their bits, and so barely compress."""
    random = default_rng(8)
    centres = random.normal(0, 1, (200, dimensions))
    points = centres[skewed(random, len(centres), rows)] + random.normal(0, 1, (rows, dimensions))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return pa.table(
        {
            "id": np.arange(rows),
            "token": words(random, rows),
            "score": random.random(rows),
            "vector": pa.FixedSizeListArray.from_arrays(points.astype(np.float32).ravel(), dimensions),
        }
    )
