"""What is wrong with labelled data, row by row, before any training."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import pyarrow as pa

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.groups import group_duplicates
from shiwake.lib.language import Language, detect_language
from shiwake.lib.mislabelled import find_mislabelled
from shiwake.lib.rows import NO_CLASS, Ints
from shiwake.lib.tables.labels import as_lists, is_multi
from shiwake.lib.tables.options import SPLIT
from shiwake.lib.words import shorten

FEW_ROWS = 10
N_ROWS_NAMED = 5
TYPO_LENGTHS = range(6, 100)  # in a shorter name, one letter is often the whole difference: cs.CL, cs.CV
TYPO_RATIO = 5  # a slip is this many times rarer than the name that was meant


@dataclass(frozen=True, slots=True)
class Row:
    file: str
    """Empty when all rows come from one file."""
    line: int
    text: str
    labels: tuple[str, ...] | None
    split: str
    invalid: bool


@dataclass(frozen=True)
class Case:
    """One instance of a finding: what it is about, and its rows under each label or split."""

    subject: str
    rows: dict[str, list[Row]]

    def describe(self, max_rows: int | None = N_ROWS_NAMED) -> str:
        places = "; ".join(f"{name} {_places(rows, max_rows)}".strip() for name, rows in self.rows.items())
        return f"{self.subject}: {places}" if self.subject else places


@dataclass(frozen=True)
class Finding:
    kind: str
    summary: str
    remedy: str
    cases: list[Case]


@dataclass(frozen=True)
class Report:
    n_rows: int
    n_usable: int
    multi_label: bool
    classes: dict[str, int]
    """Usable rows in each class, largest first."""
    language: Language
    cut_share: float | None
    findings: list[Finding]

    def warnings(self) -> list[str]:
        """A line for each finding, with its first case."""
        lines = []
        for finding in self.findings:
            first = shorten(finding.cases[0].describe(3), 160)
            lines.append(f"{finding.summary} ({'first, ' * (len(finding.cases) > 1)}{first}).")
        return lines


def check_rows(
    rows: pa.Table,
    dev: pa.Table | None = None,
    *,
    is_cut: Callable[[list[str]], Sequence[bool]] | None = None,
    embed: Callable[[list[str]], Vectors] | None = None,
    cleaning: Cleaning | None = None,
) -> Report:
    """rows and dev are as read_labelled gives them. is_cut and embed are given cleaned texts.

    With embed, the labels are checked against one another too.
    """
    tables = {"training": rows} if dev is None else {"training": rows, "--dev": dev}
    every = _to_rows(tables, cleaning or Cleaning())
    readable = [row for row in every if not row.invalid]
    usable = [row for row in readable if row.text and row.labels is not None]
    texts = [row.text for row in usable]
    cut = [row for row, flag in zip(usable, is_cut(texts), strict=True) if flag] if is_cut and texts else []

    by_label = _index((label, row) for row in usable for label in row.labels or ())
    by_label = dict(sorted(by_label.items(), key=lambda item: (-len(item[1]), item[0])))
    groups = group_duplicates(texts)
    copies = _repeated(zip(groups.tolist(), usable, strict=True))
    same = _repeated((row.text.casefold(), row) for row in usable)
    findings = [
        _rows_finding(
            "invalid",
            "Damaged rows, left out",
            "Repair them: most often a comma in a text that is not in quotes.",
            [row for row in every if row.invalid],
        ),
        _rows_finding(
            "empty",
            "Rows with no text, left out",
            "Fill them in or delete them.",
            [row for row in readable if not row.text],
        ),
        _rows_finding(
            "unlabelled",
            "Rows with no label, left out",
            "Label them. In multi-label data, [] means that no label applies.",
            [row for row in readable if row.text and row.labels is None],
        ),
        _finding(
            "conflict",
            "Texts with different labels in different rows",
            "Choose one label for each text.",
            _divided(same, lambda row: repr(", ".join(sorted(row.labels or ())))),
        ),
        _mislabelled(usable, groups, embed),
        _finding(
            "look-alike",
            "Sets of labels that look alike but are separate classes",
            "Spell them the same if they are one class.",
            (Case("", {repr(label): by_label[label] for label in alike}) for alike in _look_alikes(by_label)),
        ),
        _finding(
            "small",
            f"Classes with fewer than {FEW_ROWS} rows",
            "Add examples: these classes are learnt and measured poorly.",
            (
                Case(repr(name), {"": found})
                for name, found in reversed(by_label.items())
                if len(found) < FEW_ROWS and name != NO_CLASS
            ),
        ),
        _finding(
            "overlap",
            "Texts with a copy or near copy in another split",
            "Keep each in one split, or the measured accuracy is too high.",
            _divided(copies, lambda row: row.split),
        ),
        _finding(
            "duplicate",
            "Texts that are repeated, exactly or nearly",
            "Nothing is needed: training keeps all copies of a text on one side of its splits.",
            (Case(repr(shorten(group[0].text, 40)), {"": group}) for group in copies),
        ),
        _rows_finding(
            "cut",
            "Texts that the encoder reads only in part",
            "Shorten them, or choose an encoder that reads more.",
            cut,
        ),
    ]
    return Report(
        n_rows=len(every),
        n_usable=len(usable),
        multi_label=is_multi(rows["label"]),
        classes={label: len(found) for label, found in by_label.items()},
        language=detect_language(texts),
        cut_share=len(cut) / len(usable) if is_cut and usable else None,
        findings=[finding for finding in findings if finding.cases],
    )


def _to_rows(tables: dict[str, pa.Table], cleaning: Cleaning) -> list[Row]:
    files = {file for table in tables.values() for file in table["source"].unique().to_pylist()}
    names = {file: PurePath(file).name if len(files) > 1 else "" for file in files}
    if len(set(names.values())) < len(files):
        names = {file: file for file in files}
    rows = []
    for role, table in tables.items():
        splits = table[SPLIT].to_pylist() if SPLIT in table.column_names else [None] * len(table)
        columns = table["source"], table["line"], table["text"], as_lists(table["label"]), table["invalid"]
        for file, line, text, labels, invalid, split in zip(
            *(c.to_pylist() for c in columns), splits, strict=True
        ):
            labels = None if labels is None else tuple(labels)
            rows.append(Row(names[file], line, cleaning.apply(text), labels, split or role, invalid))
    return rows


def _finding(kind: str, what: str, remedy: str, cases: Iterable[Case]) -> Finding:
    cases = list(cases)
    return Finding(kind, f"{what}: {len(cases):,}", remedy, cases)


def _rows_finding(kind: str, what: str, remedy: str, rows: list[Row]) -> Finding:
    return Finding(kind, f"{what}: {len(rows):,}", remedy, [Case("", {"": rows})] if rows else [])


def _mislabelled(rows: list[Row], groups: Ints, embed: Callable[[list[str]], Vectors] | None) -> Finding:
    if embed and any(len(row.labels or ()) != 1 for row in rows):
        raise UserError("--deep needs one label a row, and this data is multi-label. Leave out --deep.")
    # Examples of unknown have nothing in common, so none of them would resemble its label.
    places = [i for i, row in enumerate(rows) if row.labels != (NO_CLASS,)]
    texts, labels = [rows[i].text for i in places], ["".join(rows[i].labels or ()) for i in places]
    found = find_mislabelled(embed(texts), labels, groups[places]) if embed and places else []
    by_text = _index(((texts[i], labels[i], other), rows[places[i]]) for i, other in found)
    for copies in by_text.values():  # their odds differ only by rounding, which varies with the CPU
        copies.sort(key=lambda row: (row.file, row.line))
    cases = [
        Case(repr(shorten(text, 80)), {f"labelled {label!r}, resembles {other!r}:": copies})
        for (text, label, other), copies in by_text.items()
    ]
    summary = f"Rows that are probably mislabelled, the likeliest first: {len(found):,}"
    return Finding("mislabelled", summary, "Read them, and correct those that are wrong.", cases)


def _index[K: Hashable](pairs: Iterable[tuple[K, Row]]) -> dict[K, list[Row]]:
    index = defaultdict(list)
    for key, row in pairs:
        index[key].append(row)
    return index


def _repeated[K: Hashable](pairs: Iterable[tuple[K, Row]]) -> list[list[Row]]:
    """The sets of two or more rows that share a key, largest first."""
    return sorted((rows for rows in _index(pairs).values() if len(rows) > 1), key=len, reverse=True)


def _divided(groups: list[list[Row]], side: Callable[[Row], str]) -> Iterator[Case]:
    for group in groups:
        if len(sides := _index((side(row), row) for row in group)) > 1:
            yield Case(repr(shorten(group[0].text, 40)), dict(sides))


def _look_alikes(by_label: dict[str, list[Row]]) -> Iterator[list[str]]:
    """Labels that differ only in case, width, spacing or a full stop, or by a rare slip of one letter."""
    spellings = defaultdict(list)
    for label in by_label:
        folded = unicodedata.normalize("NFKC", label).casefold().rstrip(".。")
        spellings[re.sub(r"[\s_・\u200b]+|(?<=\w)-", "", folded)].append(label)
    yield from (labels for labels in spellings.values() if len(labels) > 1)

    # Names one slip apart become the same when a letter is dropped from one or both. Largest come first.
    sizes = Counter(
        {name: sum(len(by_label[label]) for label in labels) for name, labels in spellings.items()}
    )
    largest: dict[str, str] = {}
    for name, size in sizes.most_common():
        if len(name) + 1 not in TYPO_LENGTHS:
            continue
        shortened = [name, *(name[:i] + name[i + 1 :] for i, letter in enumerate(name) if letter.isalpha())]
        meant = max((largest.setdefault(key, name) for key in shortened), key=sizes.__getitem__)
        if len(meant) in TYPO_LENGTHS and sizes[meant] >= TYPO_RATIO * size:
            yield [spellings[meant][0], spellings[name][0]]


def _places(rows: list[Row], max_rows: int | None) -> str:
    shown = rows[:max_rows]
    by_file = _index((row.file, row) for row in shown)
    places = ", ".join(
        f"{file} row{'s' * (len(found) > 1)} {', '.join(str(row.line) for row in found)}".strip()
        for file, found in by_file.items()
    )
    return places + (f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else "")
