"""Where Zarr finds a location's bytes."""

import asyncio
from typing import Any

from zarr.storage import FsspecStore, LocalStore, WrapperStore

from lsss_dask.store import files, retrying


class _Remote(WrapperStore[FsspecStore]):
    """Tells a failure to fetch bytes from a failure to decode them."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        for pause in (0.0, *retrying.PAUSES[:2]):  # for an answer that broke off midway
            await asyncio.sleep(pause)
            try:
                return await self._store.get(key, prototype, byte_range)
            except retrying.UnavailableError:
                raise
            except Exception as error:  # each client has its own kinds
                problem = f"{self._store.path}/{key} could not be fetched: {error}"
        raise retrying.UnavailableError(problem)


def read_only_store(location: str) -> Any:
    if files.is_local(location):
        return LocalStore(location, read_only=True)
    return _Remote(FsspecStore.from_url(location, files.storage_options(location), read_only=True))
