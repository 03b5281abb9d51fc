import shutil

from tests.conftest import unavailable


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not on PATH")
