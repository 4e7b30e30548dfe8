"""The process that takes one backend's turns. It ends with the process that started it."""

import contextlib
import logging
import logging.handlers
import signal
import sys
from multiprocessing.connection import Connection

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.crew import LOGGERS
from wmcore_lite.agent.cycle import take_turn
from wmcore_lite.errors import WmliteError


class _Forwarder(logging.handlers.QueueHandler):
    def __init__(self, line: Connection) -> None:
        logging.Handler.__init__(self)
        self._line = line

    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            self._line.send(record)


def serve(line: Connection) -> None:
    told_to_stop: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: told_to_stop.append(received))
    config, backend, level = line.recv()
    for logger in map(logging.getLogger, LOGGERS):
        logger.addHandler(_Forwarder(line))
        logger.setLevel(level)
    with contextlib.ExitStack() as stack:
        agent = None
        while True:
            submitting = line.recv()
            try:
                agent = agent or stack.enter_context(Agent(config))
                # Nothing is sent during a turn, so the line is readable only once the other end has gone.
                line.send(take_turn(agent, backend, submitting, lambda: bool(told_to_stop) or line.poll()))
            except WmliteError as error:
                line.send(error)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, BrokenPipeError, ConnectionResetError):
        serve(Connection(int(sys.argv[1])))
