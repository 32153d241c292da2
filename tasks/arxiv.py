"""Papers from the arXiv API, oldest first, at the pace that its terms allow."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen
from xml.etree import ElementTree

from filelock import FileLock

from shiwake.lib.errors import UserError
from shiwake.tasks.home import home

URL = "https://export.arxiv.org/api/query"
INTERVAL_S = 3.0
TIMEOUT_S = 60
MAX_WAIT_S = 300
N_TRIES = 4
PAGE_SIZE = 500
WINDOW = timedelta(days=7)

# Authors also put ACM and MSC codes (I.2.7, 68T50) among the categories.
CATEGORY = re.compile(r"[a-z]+(-[a-z]+)?(\.[A-Za-z-]+)?")
SPACES = {
    "": "http://www.w3.org/2005/Atom",
    "arxiv": "http://arxiv.org/schemas/atom",
    "search": "http://a9.com/-/spec/opensearch/1.1/",
}


@dataclass(frozen=True)
class Paper:
    id: str
    text: str
    categories: tuple[str, ...]
    primary: str
    submitted: datetime
    """UTC, to the minute, as queries have it."""


def fetch_papers(categories: Sequence[str], first: date, last: date) -> Iterator[Paper]:
    """Each paper once.

    The API sometimes answers with no papers when there are some. So a query starts at the newest paper
    already received: a true answer to it is never empty, and no empty answer moves the start.
    """
    lower = datetime.combine(first, datetime.min.time())
    end = datetime.combine(last, datetime.max.time())
    upper, offset = min(lower + WINDOW, end), 0
    seen: set[str] = set()
    wanted = " OR ".join(f"cat:{category}" for category in categories)
    while lower <= end:
        query = f"({wanted}) AND submittedDate:[{lower:%Y%m%d%H%M} TO {upper:%Y%m%d%H%M}]"
        papers, n_total = _page(query, offset, may_be_empty=not seen)
        for paper in papers:
            if paper.id not in seen:
                seen.add(paper.id)
                yield paper
        if offset + len(papers) >= n_total:
            if upper == end:
                return
            upper = min(upper + WINDOW, end)
        if papers and papers[-1].submitted > lower:
            lower, offset = papers[-1].submitted, 0
        else:
            offset = offset + len(papers) if offset + len(papers) < n_total else 0


def _page(query: str, offset: int, *, may_be_empty: bool) -> tuple[list[Paper], int]:
    parameters = {
        "search_query": query,
        "start": offset,
        "max_results": PAGE_SIZE,
        "sortBy": "submittedDate",
        "sortOrder": "ascending",
    }
    url = f"{os.environ.get('SHIWAKE_ARXIV_URL', URL)}?{urlencode(parameters)}"
    n_empty, wait_s = 0, 0.0
    for attempt in range(N_TRIES):
        time.sleep(wait_s)
        wait_s, problem = INTERVAL_S * 2**attempt, "an empty page"
        try:
            papers, n_total = _parse(_get(url))
        except HTTPError as error:
            problem = str(error)
            if error.code < 500 and error.code != 429:
                raise UserError(f"arXiv refused the query {query} ({error}). Check the categories.") from None
            if (asked := error.headers.get("Retry-After", "")).isdecimal():
                wait_s = max(wait_s, int(asked))
            if wait_s > MAX_WAIT_S:
                break
        except (OSError, HTTPException, ElementTree.ParseError, ValueError) as error:
            problem = str(error)
        else:
            if papers:
                return papers, n_total
            n_empty += n_total == 0
            if may_be_empty and n_empty == 2:
                return [], 0
    raise UserError(f"arXiv keeps failing ({problem}). Nothing was stored; run the command again later.")


def _get(url: str) -> bytes:
    """One request at a time and a pause after each, across all the processes that share a state folder."""
    stamp = home("arxiv") / "last-request"
    with FileLock(stamp.with_suffix(".lock")):
        if stamp.exists():
            time.sleep(min(INTERVAL_S, max(0, stamp.stat().st_mtime + INTERVAL_S - time.time())))
        try:
            with urlopen(Request(url, headers={"User-Agent": "shiwake"}), timeout=TIMEOUT_S) as reply:
                return bytes(reply.read())
        finally:
            stamp.touch()


def _parse(content: bytes) -> tuple[list[Paper], int]:
    feed = ElementTree.fromstring(content)
    papers = []
    for entry in feed.iterfind("entry", SPACES):
        address, title, summary, published = (
            " ".join(entry.findtext(name, "", SPACES).split())
            for name in ("id", "title", "summary", "published")
        )
        if "/abs/" not in address:
            raise ValueError(summary)
        terms = [element.get("term", "") for element in entry.iterfind("category", SPACES)]
        categories = tuple(dict.fromkeys(filter(CATEGORY.fullmatch, terms)))
        primary = entry.find("arxiv:primary_category", SPACES)
        papers.append(
            Paper(
                id=re.sub(r"v\d+$", "", address.partition("/abs/")[2]),
                text=f"{title}\n\n{summary}",
                categories=categories,
                primary="" if primary is None else primary.get("term", ""),
                submitted=datetime.fromisoformat(published).replace(second=0, tzinfo=None),
            )
        )
    return papers, int(feed.findtext("search:totalResults", "", SPACES))
