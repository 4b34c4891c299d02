"""The user's conda settings, as far as they say how conda-forge is reached. Rattler reads only its own files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from rattler import Channel, ChannelConfig, Config

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text

_CHANNEL = "conda-forge"
_BY_VARIABLE = ("channel_alias", "ssl_verify", "offline")


def _files() -> Iterator[Path]:
    """Conda's search path and then mamba's; later files win."""
    home, variables = Path.home(), os.environ
    folders = [
        "/etc/conda",
        "/var/lib/conda",
        variables.get("CONDA_ROOT"),
        variables.get("MAMBA_ROOT_PREFIX"),
        variables.get("XDG_CONFIG_HOME") and Path(variables["XDG_CONFIG_HOME"], "conda"),
        home / ".config/conda",
        home / ".conda",
    ]

    def within(folder: Path) -> list[Path]:
        return [folder / ".condarc", folder / "condarc", *sorted(folder.glob("condarc.d/*.y*ml"))]

    for folder in filter(None, folders):
        yield from within(Path(folder))
    yield from (home / ".condarc", home / ".mambarc")
    if active := variables.get("CONDA_PREFIX"):
        yield from within(Path(active))
    yield from (Path(variables[name]).expanduser() for name in ("CONDARC", "MAMBARC") if variables.get(name))


def read_condarc() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for path in filter(os.path.isfile, _files()):
        try:
            found = yaml.safe_load(read_text(path)) or {}
        except (yaml.YAMLError, RecursionError) as error:
            raise CannotCheck(f"{path}: {error}") from None
        if not isinstance(found, dict):
            raise CannotCheck(f"{path}: expected `name: value` settings")
        for key, value in found.items():
            both_are_maps = isinstance(value, dict) and isinstance(settings.get(key), dict)
            settings[key] = settings[key] | value if both_are_maps else value
    for key in _BY_VARIABLE:
        if value := os.environ.get(f"CONDA_{key.upper()}"):
            settings[key] = value
    return settings


def _is(value: object, *words: str) -> bool:
    return str(value).lower() in words


def conda_forge(condarc: dict[str, Any], config: Config) -> Channel:
    """The channel at the user's mirror, if there is one."""
    if mirrors := (condarc.get("mirrored_channels") or {}).get(_CHANNEL):
        channel = Channel(os.path.expandvars(mirrors[0]))
    elif base := (condarc.get("custom_channels") or {}).get(_CHANNEL) or condarc.get("channel_alias"):
        channel = Channel(_CHANNEL, ChannelConfig(os.path.expandvars(base).rstrip("/") + "/"))
    else:
        listed = [os.path.expandvars(name).rstrip("/") for name in condarc.get("channels") or ()]
        mirror = next((name for name in listed if name.endswith(f"/{_CHANNEL}")), _CHANNEL)
        channel = Channel(mirror, config.channel_config)
    if _is(condarc.get("offline"), "true", "yes", "on", "1") and not channel.base_url.startswith("file:"):
        raise CannotCheck("your conda settings say `offline`, so nothing can be downloaded")
    return channel


def network_config(condarc: dict[str, Any]) -> Config:
    """Rattler's own settings, with conda's proxies and certificates on top."""
    config = Config.load_from_default_locations("pitchspec")
    for scheme, proxy in (condarc.get("proxy_servers") or {}).items():
        if scheme in ("http", "https") and proxy:
            config = config.merge(Config.from_toml(f"proxy-config.{scheme} = {json.dumps(proxy)}"))
    verify = condarc.get("ssl_verify", True)
    if _is(verify, "false", "no", "off", "0"):
        config.set("tls-no-verify", "true")
    elif os.path.exists(certificates := os.path.expanduser(str(verify))):
        os.environ["SSL_CERT_DIR" if os.path.isdir(certificates) else "SSL_CERT_FILE"] = certificates
    return config
