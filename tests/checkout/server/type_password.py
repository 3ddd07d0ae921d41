"""Runs a command at a terminal, types two lines at its prompts, and prints what was shown."""

import os
import pty
import sys
from contextlib import suppress

lines, command = sys.argv[1:3], sys.argv[3:]
pid, terminal = pty.fork()
if pid == 0:
    os.execv(command[0], command)
screen = b""
with suppress(OSError):  # Linux ends a terminal with an error.
    while shown := os.read(terminal, 1024):
        screen += shown
        if lines and screen.endswith((b"New password: ", b"Once more: ")):
            os.write(terminal, lines.pop(0).encode() + b"\r")
os.waitpid(pid, 0)
print(screen.decode())
