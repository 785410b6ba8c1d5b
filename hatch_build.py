"""Build the web app into the distribution. Without Node.js there is no app, and all else is installed."""

import compileall
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WebApp(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if version == "editable":  # installers compile only what they copy
            for sources in ("shared", "services"):
                compileall.compile_dir(root / sources, quiet=2)
        is_prebuilt = (root / "PKG-INFO").exists() and (root / "services/typolith_gateway/static").exists()
        if version == "editable" or is_prebuilt:  # `make web` builds for an editable install
            return
        npm = shutil.which("npm")
        commands = (["ci", "--ignore-scripts"], ["run", "build"])
        if not npm or any(subprocess.run([npm, *words], cwd=root / "web").returncode for words in commands):
            self.app.display_warning("The web app was not built: it needs Node.js 20.19 or later, and npm.")
