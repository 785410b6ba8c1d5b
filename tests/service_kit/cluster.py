"""The commands that make up a running service, each in a process of its own."""

import json
import signal
from contextlib import ExitStack, suppress

from service_kit import free_port
from service_kit.running import Command

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self.commands, self.urls = folder, {}, {}

    def start(self, name, arguments, environment):
        port = free_port()
        command = Command(
            [*arguments, "--port", port], ONE_THREAD | environment, self._folder / f"{name}.log"
        )
        self.commands[name], self.urls[name] = self.enter_context(command), f"http://127.0.0.1:{port}"

    def start_on_aws(self, environment_of, workers=1):
        """`environment_of` takes gateway, collect or ml."""
        self.start("gateway", ["serve"], environment_of("gateway"))
        for kind in ("collect", "ml"):
            for number in range(workers):
                self.start(f"{kind}-{number}", ["worker", kind], environment_of(kind))

    def await_health(self):
        for name, command in self.commands.items():
            command.await_health(self.urls[name])

    def terminate(self):
        """Each command's exit code after SIGTERM."""
        return [command.end(signal.SIGTERM) for command in self.commands.values()]

    def logs(self):
        lines = []
        for command in self.commands.values():
            for line in command.log.read_text().splitlines():
                with suppress(ValueError):  # the greeting, or a line that a kill cut off
                    lines.append(json.loads(line))
        return lines
