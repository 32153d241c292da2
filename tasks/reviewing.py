"""The workbooks that people have filled in, among a source's files."""

from shiwake.lib.errors import UserError
from shiwake.lib.progress import unheard
from shiwake.lib.rows import TRAFFIC
from shiwake.lib.tables.answers import Answers, read_answers
from shiwake.lib.tables.columns import Request
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.datasets import identify
from shiwake.tasks.sources import find_files
from shiwake.tasks.storage import File, printable, store


def answers_of(file: File, options: ReadOptions) -> Answers | None:
    if not file.uri.lower().endswith(".xlsx"):
        return None
    with store(file.uri).open(file.uri) as stream:
        return read_answers(stream, Request(printable(file.uri), options, True))


def answers_in(source: str, options: ReadOptions) -> list[Answers]:
    """Whatever else there is to say about the source, or to refuse in it, is left to its reader."""
    with unheard():
        try:
            files = [] if identify(source) else find_files(source)
        except UserError:
            return []
        return list(filter(None, (answers_of(file, options) for file in files)))


def roles_in(source: str, options: ReadOptions) -> dict[str, str]:
    """TRAFFIC or PICKED for each answered text. One that was ever drawn at random is TRAFFIC."""
    rows = [answer for answers in answers_in(source, options) for answer in answers.rows]
    return {answer.text: answer.role for answer in sorted(rows, key=lambda answer: answer.role == TRAFFIC)}
