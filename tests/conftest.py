"""No test reads or writes the user's own case base or trusted models."""

import signal

import pytest


def pytest_configure():
    """A background job ignores Ctrl-C, and so would every program that a test starts."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CBR_XAI_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("CBR_XAI_CASEBASE", raising=False)
        yield
