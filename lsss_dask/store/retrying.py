"""A server that is busy is asked again, and one that stays so is named as the cause."""

from typing import Any

from lsss_dask.errors import JobError

PAUSES = (0.1, 0.4, 1.5, 4.0, 9.0)  # in seconds, before each further attempt
_BUSY = (408, 425, 429, 500, 502, 503, 504)


class UnavailableError(JobError, OSError):
    """A server could not deliver the data, with which nothing is known to be wrong."""


async def web_client(**options: Any) -> Any:
    """The session that fsspec makes all its HTTP requests with."""
    import aiohttp

    return aiohttp.ClientSession(middlewares=(_ask_again,), **options)


async def _ask_again(request: Any, send: Any) -> Any:
    import asyncio

    import aiohttp

    for pause in (0.0, *PAUSES):
        await asyncio.sleep(pause)
        try:
            response = await send(request)
        except aiohttp.ClientConnectorError:  # no server at all is more often a mistyped address
            raise
        except (aiohttp.ClientConnectionError, TimeoutError) as error:
            answer = str(error) or type(error).__name__
            continue
        if response.status not in _BUSY:
            return response
        answer = f"{response.status} {response.reason}"
        response.release()
    raise UnavailableError(
        f"the server of {request.url} stayed busy ({answer}); run the job again later"
    )
