"""The resources that one sandboxed seat may use in one match."""

from dataclasses import dataclass
from enum import StrEnum

MIB = 1 << 20
MAX_OPEN_FILES = 256
MAX_TEMPORARY_FILES = 4096
"""An empty file uses no space in a tmpfs, but its inode uses kernel memory."""


class Resource(StrEnum):
    MEMORY = "memory"
    PROCESSES = "processes"
    CPU = "CPU"
    DISK = "disk"
    OUTPUT = "output"


@dataclass(frozen=True)
class SandboxLimits:
    memory_bytes: int = 512 * MIB
    process_count: int = 64
    """Threads count too."""
    cpu_seconds: float = 120
    disk_bytes: int = 64 * MIB
    output_bytes: int = 8 * MIB

    def describe_violation(self, resource: Resource) -> str:
        limit = {
            Resource.MEMORY: format_size(self.memory_bytes),
            Resource.PROCESSES: f"{self.process_count} processes and threads",
            Resource.CPU: f"{self.cpu_seconds:g} s a match, on one core",
            Resource.DISK: f"{format_size(self.disk_bytes)} and {MAX_TEMPORARY_FILES:,} files in /tmp",
            Resource.OUTPUT: f"{format_size(self.output_bytes)} a match",
        }[resource]
        return f"exceeded the {'process' if resource is Resource.PROCESSES else resource} limit of {limit}"


def format_size(byte_count: int) -> str:
    return f"{byte_count / MIB:g} MiB"
