"""The conversation with muster: one line of JSON for each message.

While a plugin runs, this side may ask a question, and muster may make further requests before it
answers.
"""

from __future__ import annotations

import faulthandler
import json
import re
import socket
import sys
import traceback
from collections.abc import Callable
from typing import Any, TextIO

#: Frames that say nothing about a plugin.
PLUMBING = re.compile(r"^<muster_bridge|/jinja2/environment\.py$")

Message = dict[str, Any]


class RefusalError(Exception):
    """Its text is for the user as it is."""


class Channel:
    def __init__(self) -> None:
        self.operations: dict[str, Callable[[Message], object]] = {}
        #: Seconds for which a plugin may work without a word to muster; 0 is for ever.
        self.time_limit = 0
        self.socket: socket.socket
        self._requests: TextIO

    def open(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.set_inheritable(False)
        self._requests = self.socket.makefile(encoding="utf-8")

    def send(self, message: Message) -> None:
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Message:
        faulthandler.cancel_dump_traceback_later()
        line = self._requests.readline()
        if not line:
            raise HangUp
        if self.time_limit:
            # Unlike a signal's handler, this also ends a plugin that is stuck inside C code.
            faulthandler.dump_traceback_later(self.time_limit, exit=True, file=2)
        message: Message = json.loads(line)
        return message

    def serve(self) -> Message:
        """Performs requests until an answer to our own question arrives."""
        while "operation" in (message := self.receive()):
            self.send(self._perform(message))
        return message

    def ask(self, question: Message) -> Message:
        self.send(question)
        answer = self.serve()
        if "failure" in answer:
            raise RefusalError(answer["failure"])
        return answer

    def _perform(self, request: Message) -> Message:
        try:
            return {"value": self.operations[request["operation"]](request)}
        except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
            return failure(error)


class HangUp(BaseException):
    """muster has gone. It is no `Exception`, so that no plugin takes it for its own."""


def failure(error: BaseException) -> Message:
    """An error that was raised on purpose has its words; any other has its traceback too."""
    kinds = [kind.__name__ for kind in type(error).__mro__]
    if isinstance(error, RefusalError) or "AnsibleError" in kinds:
        return {"failure": str(error)}
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not PLUMBING.search(frame.filename)]
    return {"failure": f"{kinds[0]}: {error}", "traceback": "".join(traceback.format_list(foreign))}


muster = Channel()
