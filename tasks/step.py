"""Steps: Prefect tasks inside a flow run and plain calls outside one, so a small job starts no server."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Event, Notice, listening


def flow_run_id() -> str | None:
    context = sys.modules.get("prefect.context")
    running = context and context.FlowRunContext.get()
    return str(running.flow_run.id) if running else None


@contextmanager
def discreet() -> Iterator[None]:
    """In a flow run an error is logged, and may be posted, so it quotes no cell."""
    try:
        yield
    except UserError as error:
        if flow_run_id():
            error.hide_quoted()
        raise


def step[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not flow_run_id():
            return function(*args, **kwargs)

        from prefect import task
        from prefect.cache_policies import NO_CACHE

        # The arguments stay out of Prefect's sight: it would walk every row of a table looking for futures.
        def run() -> R:
            with discreet():
                return function(*args, **kwargs)

        with listening(_log):
            return task(name=function.__name__, cache_policy=NO_CACHE)(run)()

    return call


def _log(event: Event) -> None:
    """A scheduled run has no terminal."""
    from prefect import get_run_logger

    if isinstance(event, Notice) and not event.quotes_texts and flow_run_id():
        get_run_logger().warning(event.message)
