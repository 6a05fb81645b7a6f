"""Forked copies of this process, each with a conversation of its own."""

from __future__ import annotations

import os
import random
import select
import signal
import socket
import threading
from typing import NoReturn

from .channel import muster

workers: set[int] = set()


def fork() -> None:
    """muster sends the worker's socket and the file for what it prints, once we are ready."""
    workers.difference_update([it for it in workers if os.waitpid(it, os.WNOHANG)[0]])
    muster.send({"ready": True})
    _, (conversation, printed), _, _ = socket.recv_fds(muster.socket, 1, 2)
    if (worker := os.fork()) == 0:
        become_worker(conversation, printed)
    workers.add(worker)
    os.close(conversation)
    os.close(printed)


def become_worker(conversation: int, printed: int) -> NoReturn:
    try:
        os.close(muster.socket.detach())
        muster.open(conversation)
        for stream in (1, 2):
            os.dup2(printed, stream)
        random.seed()
        # muster decides what Ctrl-C does to a running task.
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Thread(target=end_with_the_conversation, daemon=True).start()
        muster.serve()
    finally:
        # An ordinary exit would remove the temporary folder that all workers share.
        os._exit(0)


def end_with_the_conversation() -> None:
    """So a task's `timeout` ends a plugin, whatever it is doing."""
    hang_up = select.poll()
    hang_up.register(muster.socket, select.POLLRDHUP)
    hang_up.poll()
    os._exit(0)
