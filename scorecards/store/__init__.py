"""The files: what exists, the cache, the trash and repair. Nothing here starts a process."""
