"""Count the small tables that each encoding detector decodes to the text that was written.

    python -m scripts.validation.readers.encodings_trial

The `charset-normalizer` column requires that package.
"""

import random
from collections.abc import Callable
from functools import partial

import charset_normalizer

from survbench.io.decoding import LEGACY_ENCODINGS, detect_encoding

WESTERN_NAMES = (
    "Zürich, São Paulo, Malmö, Besançon, Århus, Müller, José, Françoise, âge, Größe, µg/L, °C, "
    "Nuñez, Tromsø, Genève, Córdoba, Hélène, Città, Reykjavík, Noël, kg/m², O\u2019Brien, décès, "
    "Conceição, Päätös, Jyväskylä, Événement"
)
NAMES = {
    "utf-8": WESTERN_NAMES + ", Łódź, Москва, 北京",
    "utf-16": WESTERN_NAMES + ", Łódź, Москва, 北京",
    "cp1252": WESTERN_NAMES,
    "cp1250": "Łódź, Wrocław, Gdańsk, Białystok, mężczyzna, płeć, Plzeň, Třebíč, věk, Győr",
    "cp1251": "Москва, Казань, Иванов, возраст, мужской, женский, Самара, стадия, Пермь, Київ",
    "gbk": "北京, 上海, 广州, 年龄, 性别, 男, 女, 生存时间, 成都, 分期",
}
FILE_SHAPES = {"1 name, once": (1, 1), "1 name, 5 times": (1, 5), "3 names, 120 rows": (3, 120)}
"""The number of distinct non-ASCII names, and of the rows that hold one."""
TRIAL_COUNT = 200


def build_table_text(names: list[str], named_row_count: int, rng: random.Random) -> str:
    row_count = max(named_row_count, rng.choice([3, 20, 120]))
    sites = rng.choices(names, k=named_row_count) + ["Leeds"] * (row_count - named_row_count)
    rng.shuffle(sites)
    rows = (
        f"P{i},{rng.randint(30, 90)},{site},{rng.random() * 60:.1f},{rng.randint(0, 1)}\n"
        for i, site in enumerate(sites)
    )
    return "id,age,site,time,event\n" + "".join(rows)


def detect_with_normalizer(content: bytes) -> str | None:
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", *LEGACY_ENCODINGS, "cp1250", "cp1251"]
    ).best()
    return match.encoding if match else None


def count_correct(detect: Callable[[bytes], str | None], encoding: str, shape: str) -> int:
    rng, (name_count, named_row_count) = random.Random(0), FILE_SHAPES[shape]
    names, correct_count = NAMES[encoding].split(", "), 0
    for _ in range(TRIAL_COUNT):
        text = build_table_text(rng.sample(names, name_count), named_row_count, rng)
        content = text.encode(encoding)
        correct_count += content.decode(detect(content) or "ascii", "replace") == text
    return correct_count


def main() -> None:
    detectors = {
        "survbench": detect_encoding,
        "with cp1251": partial(detect_encoding, legacy_encodings=(*LEGACY_ENCODINGS, "cp1251")),
        "with cp1250": partial(detect_encoding, legacy_encodings=(*LEGACY_ENCODINGS, "cp1250")),
        "charset-normalizer": detect_with_normalizer,
    }
    print("| Saved as | Content |", " | ".join(detectors), "|")
    for encoding in NAMES:
        for shape in FILE_SHAPES:
            counts = (str(count_correct(detect, encoding, shape)) for detect in detectors.values())
            print(f"| {encoding} | {shape} |", " | ".join(counts), "|")


if __name__ == "__main__":
    main()
