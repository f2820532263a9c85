"""This node's unpacked bundles. The database holds the originals, so the cache starts empty."""

import asyncio
import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from cogmatch.server.arena.queries import submissions
from cogmatch.server.arena.store.store import Store
from cogmatch.server.sandbox.bundle import UnpackedBundle, extract_archive
from cogmatch.server.sandbox.limits import MIB

MAX_CACHE_BYTES = 2048 * MIB
MAX_CACHED_BUNDLES = 500


@dataclass
class _CacheEntry:
    bundle: UnpackedBundle
    size: int
    use_count: int = 0


class BundleCache:
    def __init__(self, store: Store, directory: Path) -> None:
        self._store, self._directory = store, directory.absolute()
        self._entries: dict[str, _CacheEntry] = {}
        """By digest, least recently used first."""
        self._unpack_lock = asyncio.Lock()
        self.delete_bundles()

    def delete_bundles(self) -> None:
        self._entries.clear()
        shutil.rmtree(self._directory, ignore_errors=True)

    @contextlib.asynccontextmanager
    async def use_bundle(self, digest: str) -> AsyncIterator[UnpackedBundle]:
        """The bundle is not evicted during the block."""
        if digest not in self._entries:
            async with self._unpack_lock:
                if digest not in self._entries:
                    await self._evict_bundles()
                    self._entries[digest] = await asyncio.to_thread(self._unpack_bundle, digest)
        entry = self._entries[digest] = self._entries.pop(digest)
        entry.use_count += 1
        try:
            yield entry.bundle
        finally:
            entry.use_count -= 1

    def _unpack_bundle(self, digest: str) -> _CacheEntry:
        stored = self._store.run_query_sync(submissions.load_bundle, digest)
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        try:
            size = extract_archive(stored.archive, directory)
        except OSError:
            shutil.rmtree(directory)
            raise
        return _CacheEntry(UnpackedBundle(directory, stored.entry_point), size)

    async def _evict_bundles(self) -> None:
        for digest, entry in list(self._entries.items()):
            total_size = sum(each.size for each in self._entries.values())
            if total_size <= MAX_CACHE_BYTES and len(self._entries) < MAX_CACHED_BUNDLES:
                return
            if not entry.use_count:
                del self._entries[digest]
                await asyncio.to_thread(shutil.rmtree, entry.bundle.directory)
