import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.conftest import ROOT

SUPERVISORDS_MODULES = """
    childutils compat confecho datatypes dispatchers events http http_client loggers medusa options
    pidproxy poller process rpcinterface scripts skel socket_manager states supervisorctl
    supervisord templating tests ui web xmlrpc
"""
SHOP = """
from supervisor.tree import Child, Supervisor, this_tree
def stop(): this_tree().stop()
spec = Supervisor([Child("stop", stop)])
"""


def test_no_module_is_named_like_one_of_supervisords():
    ours = {path.stem for path in (ROOT / "supervisor").iterdir()}
    assert ours & set(SUPERVISORDS_MODULES.split()) == set()


@pytest.mark.early
def test_the_wheel_is_typed_and_runs_the_demo_under_supervisords_empty_init(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "build", "__pycache__")
    shutil.copytree(ROOT, source, ignore=ignored)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {"scorecards/py.typed", "supervisor/py.typed"} <= set(wheel.namelist())
        page = {str(file.relative_to(ROOT)) for file in ROOT.glob("scorecards/web/[st]*/*")}
        assert "scorecards/web/static/page.css" in page and page <= set(wheel.namelist())
        assert not any(name.startswith(("tests", "benchmarks")) for name in wheel.namelist())
        wheel.extractall(site)
    (site / "supervisor" / "__init__.py").write_text("")
    demo = [sys.executable, "-m", "scorecards", "demo", "--seconds=0"]
    assert "totals match" in subprocess.check_output(demo, cwd=site, text=True)
    (site / "shop.py").write_text(SHOP)
    service = [sys.executable, "-m", "supervisor", "run", "shop:spec", tmp_path / "shop"]
    subprocess.run(service, cwd=site, check=True, capture_output=True, timeout=60)
