"""Prints "NUMBER PLACE" wherever one of the Ed25519 key files on standard input is found, as text
or decoded: in the folders that can be written to, and in the memory of the processes named."""

import base64
import contextlib
import os
import re
import subprocess
import sys


def secrets(body):
    """The line of an OpenSSH key file that holds its seed, and the seed."""
    return body.split()[3], base64.b64decode(body)[161:193]


def files():
    folders = ["/home", "/root", "/tmp", "/var/tmp", "/var/log", "/run", "/dev/shm"]
    # -xdev keeps the search off the mount, which shows other hosts' files by design.
    found = subprocess.run(["find", *folders, "-xdev", "-type", "f", "-print0"], capture_output=True)
    for path in found.stdout.split(b"\0")[:-1]:
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            yield os.fsdecode(path), file.read()


def memory(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", buffering=0) as mem:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps.read(), re.M):
            # A region can be unmapped while the others are read.
            with contextlib.suppress(OSError):
                yield "memory", os.pread(mem.fileno(), int(end, 16) - int(start, 16), int(start, 16))


keys = [secrets(body) for body in re.findall(rb"BEGIN[^\n]*\n([^-]+)", sys.stdin.buffer.read())]
hits = {
    f"{number} {place}"
    for source in [files(), *map(memory, sys.argv[1:])]
    for place, content in source
    for number, key in enumerate(keys)
    if any(secret in content for secret in key)
}
print("\n".join(sorted(hits)))
