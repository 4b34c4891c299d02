import pytest

from pitchspec.harness import CannotCheck, check
from pitchspec.harness.cli.new import new


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("convolution", ["convolution.cl"]),
        ("Index-Select", ["index_select.cl"]),
        ("reorder", ["reorder.cl"]),
        ("dot", ["dot.cl", "dot.py"]),
        ("LogSoftmax", ["log_softmax.cl"]),
    ],
)
def test_what_it_writes_passes(tmp_path, name, files):
    new(name)
    assert sorted(path.name for path in tmp_path.iterdir()) == files
    assert check(files[0], examples=4)


@pytest.mark.parametrize("taken", ["mine.cl", "mine.py"])
def test_it_writes_nothing_if_a_file_is_there(tmp_path, taken):
    (tmp_path / taken).write_text("precious")
    with pytest.raises(CannotCheck, match="already"):
        new("mine")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {taken: "precious"}


@pytest.mark.parametrize("name", ["", "../up", "a b", "2d", "lambda", "np", "é", "{{1}}", "n" * 65, "winograd_input"])
def test_names_that_would_not_work_are_refused(tmp_path, name):
    with pytest.raises(CannotCheck):
        new(name)
    assert not any(tmp_path.iterdir())
