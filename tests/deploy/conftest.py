from tests.broker import broker  # noqa: F401
from tests.browser import browser, page  # noqa: F401
