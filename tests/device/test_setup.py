"""`pitchspec setup`, and the conda settings that it honours."""

import os

import pytest
from rattler import Config

from pitchspec.device.errors import CannotCheck
from pitchspec.device.runtimes.conda_settings import conda_forge, network_config, read_condarc
from running import CASE, pitchspec


@pytest.fixture
def condarc(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("CONDA", "MAMBA", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PITCHSPEC_DATA_DIR", str(tmp_path / "my data"))
    return tmp_path / ".condarc"


@pytest.mark.parametrize(
    "text",
    [
        "channel_alias: https://mirror.example/conda",
        "\ufeffcustom_channels:\r\n  conda-forge: https://mirror.example/conda/\r\n",
        "mirrored_channels:\n  conda-forge: [https://mirror.example/conda/conda-forge]",
        "channels: [defaults, https://mirror.example/conda/conda-forge/]",
    ],
)
def test_a_mirror_is_used(condarc, text):
    condarc.write_text(text)
    assert conda_forge(read_condarc(), Config()).base_url == "https://mirror.example/conda/conda-forge/"


def test_later_files_and_then_variables_win(condarc, monkeypatch):
    condarc.write_text("channel_alias: https://a.example\nssl_verify: false\nproxy_servers: {http: 'http://p.example'}")
    condarc.with_name("other").write_text(
        "channel_alias: https://b.example\nproxy_servers: {https: 'http://q.example'}"
    )
    monkeypatch.setenv("CONDARC", str(condarc.with_name("other")))
    config = network_config(read_condarc())
    assert read_condarc()["channel_alias"] == "https://b.example"
    assert (config.tls_no_verify, config.proxy_http, config.proxy_https) == (
        True,
        "http://p.example/",
        "http://q.example/",
    )
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://c.example")
    assert read_condarc()["channel_alias"] == "https://c.example"


@pytest.mark.parametrize(
    ("text", "said"), [("channels: [", r"\.condarc"), ("- a", "name: value"), ("offline: true", "offline")]
)
def test_settings_that_stand_in_the_way_are_named(condarc, text, said):
    condarc.write_text(text)
    with pytest.raises(CannotCheck, match=said):
        conda_forge(read_condarc(), Config())


def test_a_failed_setup_says_why_and_leaves_no_runtime(condarc, tmp_path):
    condarc.write_text(f"channel_alias: {tmp_path.as_uri()}/empty")
    done = pitchspec("setup")
    assert done.returncode == 2 and "could not be installed" in done.stderr
    assert os.listdir(tmp_path / "my data") == ["setup.lock"]


@pytest.mark.slow
@pytest.mark.usefixtures("copying_kernels")
def test_the_installed_runtime_is_the_default_and_a_damaged_one_is_replaced(tmp_path, monkeypatch):
    def device(*flags, **env):
        done = pitchspec("check", "right.cl", "--case", CASE, *flags, env=env)
        assert done.returncode == 0, done
        return done.stdout.partition("; device: ")[2]

    monkeypatch.setenv("PITCHSPEC_DATA_DIR", str(tmp_path / "my data"))
    runtime, before = tmp_path / "my data/runtime", device()
    assert ["installing" in pitchspec("setup").stdout for _ in range(2)] == [True, False]
    assert (runtime / "include/CL/cl_layer.h").is_file()
    assert b"OPENCL_LAYERS" in (runtime / "lib/libOpenCL.so.1").read_bytes()
    assert ", setup)" in device(PATH="/nonexistent", PITCHSPEC_CACHE_DIR="cold")
    assert "wheel" in device("--device", "wheel") and "wheel" in device(PYOPENCL_CTX="wheel")
    assert device(OCL_ICD_VENDORS="/etc/OpenCL/vendors" if os.path.isdir("/etc/OpenCL/vendors") else ".") == before
    for library in runtime.glob("lib/libpocl.so*"):
        library.unlink()
    assert "installing" in pitchspec("setup").stdout and ", setup)" in device()
