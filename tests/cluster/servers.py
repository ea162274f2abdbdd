"""Real servers on loopback, for as long as a test needs them."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager

from samples import wait_for

from duibi.launch.process import kill_family


def free_ports(count):
    with ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def free_port():
    return free_ports(1)[0]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, log, ready, **options):
    with log.open("wb") as output:
        server = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        wait_for(lambda: server.poll() is not None or ready())
        assert server.poll() is None, log.read_text("utf-8")
        yield server
    finally:
        kill_family(server.pid)
        server.wait()
