import re
import subprocess

from service_kit import ROOT

APP = "services/typolith_gateway/static"


def test_an_image_is_built_only_with_a_newly_built_app(tmp_path):
    assert APP in (ROOT / ".dockerignore").read_text().split()
    step = re.search("^RUN (uv build.*)", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)[1]

    def passes(build):
        script = f"uv() {{ {build}; }}; {step}"
        return subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True).returncode == 0

    assert not passes("true")
    assert passes(f"mkdir -p {APP} && touch {APP}/index.html")
