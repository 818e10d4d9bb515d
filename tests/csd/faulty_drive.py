"""A csd.launch that runs the real agent, and goes wrong as it passes on the fourth piece.

usage: faulty_drive.py FAULT PARTITION AGENT

It leaves its own process id and the agent's in PARTITION/pids.
"""

import contextlib
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

MESSAGE = struct.Struct("<IIqqqq")
PIECE, CLOSED = 6, 9
PAGE = 4096

fault, partition, program = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
agent = subprocess.Popen([program], stdout=subprocess.PIPE)
(partition / "pids").write_text(f"{os.getpid()} {agent.pid}")


def flip_bit(path, offset):
    # The file is gone if the host has taken that shard over.
    with contextlib.suppress(FileNotFoundError), path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)


def go_wrong(message, order, piece):
    """The tests' pieces take one page for the header and one for the images."""
    path = next(partition.glob("spool-*")) / f"shard-{order}"
    if fault == "dies":
        agent.kill()
        sys.exit(3)
    elif fault == "hangs":
        agent.send_signal(signal.SIGSTOP)
        signal.pause()
    elif fault == "bad_pixel":
        flip_bit(path, (2 * piece + 1) * PAGE + 100)
    elif fault == "bad_label":
        flip_bit(path, 2 * piece * PAGE + 16)
    elif fault == "bad_objects":
        flip_bit(path, path.stat().st_size - 1)
    elif fault == "loses_file":
        path.unlink()
    elif fault == "mount_hangs":
        os.mkfifo(partition / "fifo")
        (partition / "fifo").rename(path)
    elif fault == "garbles":
        return b"\xff" * len(message)
    elif fault == "bad_summary":
        return message[:60] + bytes([message[60] ^ 1]) + message[61:]
    elif fault == "bad_size":
        return message[:-5] + bytes([message[-5] ^ 1]) + message[-4:]
    elif fault == "closes_early":
        return MESSAGE.pack(CLOSED, 0, order, 0, 0, 0)
    elif fault == "repeats":
        return message * 2
    return message


os.write(1, agent.stdout.readline())
pieces = 0
while message := agent.stdout.read(MESSAGE.size):
    kind, text_bytes, order, piece, _, _ = MESSAGE.unpack(message)
    message += agent.stdout.read(text_bytes)
    pieces += kind == PIECE
    os.write(1, go_wrong(message, order, piece) if kind == PIECE and pieces == 4 else message)
