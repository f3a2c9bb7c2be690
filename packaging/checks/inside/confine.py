#!/usr/bin/python3
"""confine.py UNIT BINARY WRAPPER: writes a program that runs BINARY under the unit's SystemCallFilter.

It also refuses writable executable memory, as MemoryDenyWriteExecute does.
"""

import errno
import mmap
import subprocess
import sys
import tempfile
from pathlib import Path

import seccomp

WRAPPER = """#!/usr/bin/python3 -IS
import ctypes, os, struct, sys
program = ctypes.create_string_buffer({program!r}, {size})
header = struct.pack("HP", {size} // 8, ctypes.addressof(program))
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
if ctypes.CDLL(None).prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header) != 0:
    sys.exit("cannot load the filter")
os.execv({binary!r}, [{binary!r}] + sys.argv[1:])
"""


def expand(name: str) -> set[str]:
    if not name.startswith("@"):
        return {name}
    lines = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True).splitlines()
    members = (line.strip() for line in lines[1:])
    return {call for member in members if member and not member.startswith("#") for call in expand(member)}


def allowed_calls(unit: Path) -> set[str]:
    allowed: set[str] = set()
    for line in unit.read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "SystemCallFilter":
            calls = {call for name in value.lstrip("~").split() for call in expand(name)}
            allowed = allowed - calls if value.startswith("~") else allowed | calls
    return {call for call in allowed if seccomp.resolve_syscall(seccomp.Arch.NATIVE, call) >= 0}


def compile_filter(calls: set[str]) -> bytes:
    rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    refused_protection = {"mmap": mmap.PROT_WRITE | mmap.PROT_EXEC, "mprotect": mmap.PROT_EXEC}
    for call in calls - refused_protection.keys():
        rules.add_rule(seccomp.ALLOW, call)
    for call, refused in refused_protection.items():
        for bits in {bits & refused for bits in range(8)}:
            action = seccomp.ERRNO(errno.EPERM) if bits == refused else seccomp.ALLOW
            rules.add_rule(action, call, seccomp.Arg(2, seccomp.MASKED_EQ, refused, bits))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def main(unit: str, binary: str, wrapper: str) -> None:
    program = compile_filter(allowed_calls(Path(unit)))
    Path(wrapper).write_text(WRAPPER.format(program=program, size=len(program), binary=binary))
    Path(wrapper).chmod(0o755)


if __name__ == "__main__":
    main(*sys.argv[1:])
