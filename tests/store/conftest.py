import shutil

import pytest

from spark_eval.lake.locations import Output
from spark_eval.lake.store import Store
from tests.store.sample import days, write


@pytest.fixture
def root(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def output(root):
    return Output(path=str(root))


@pytest.fixture
def store(spark, output):
    return Store(spark, output)


@pytest.fixture(scope="session")
def written_once(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    write(Store(spark, Output(path=str(folder))), "churn", days(1, 2), "old", comparisons=[])
    return folder


@pytest.fixture
def stored(written_once, root):
    shutil.copytree(written_once, root)
