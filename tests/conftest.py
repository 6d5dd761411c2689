from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from support.data import missing
from support.model import ScriptedModel
from support.postgres import location, postgres, postgres_url  # noqa: F401
from support.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def needs():
    def check(*modules):
        for module in modules:
            find_spec(module) or missing(module)

    return check


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def model(project):
    """A scripted model server, at which the project's SDKs point."""
    server = ScriptedModel()
    project.use(server)
    yield server
    server.stop()
