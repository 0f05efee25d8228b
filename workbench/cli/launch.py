"""Starts the Streamlit app, with settings that keep it private and quiet."""

import importlib.util
import ipaddress
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from bertology.model.errors import BertologyError
from bertology.workbench.data import MAX_UPLOAD_BYTES

DEFAULT_PORT = 8501


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def launch_app(*, port: int | None = None, host: str = "127.0.0.1", browser: bool = True) -> NoReturn:
    """Become the app's server. With no port given, it takes the first free one from 8501."""
    spec = importlib.util.find_spec("bertology.app")  # found, not imported: the app is the floor above
    assert spec is not None and spec.origin is not None
    port = _free_port(host, port)
    settings = {
        "server.address": host,
        "server.port": port,
        "server.headless": str(not (browser and _has_display())).lower(),
        "server.showEmailPrompt": "false",
        "server.fileWatcherType": "none",
        "server.maxUploadSize": MAX_UPLOAD_BYTES // 2**20,
        # Without this, Streamlit asks a public service for this machine's address when it listens on all of them.
        "browser.serverAddress": "localhost" if host in ("0.0.0.0", "::") else host,
        "browser.gatherUsageStats": "false",
        "client.toolbarMode": "viewer",
        "client.showErrorDetails": "full" if is_loopback(host) else "none",
        "global.developmentMode": "false",
        "runner.magicEnabled": "false",
        "runner.postScriptGC": "false",  # with torch loaded, a full collection would delay every click
        "theme.dark.backgroundColor": "#0E1117",  # that of the charts
        "theme.dark.secondaryBackgroundColor": "#1C2029",
        "theme.baseFontSize": 14,
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#3D9BD6",
    }
    # -P: the user's own model.py or streamlit.py in this folder must not be imported.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(Path(spec.origin).with_name("main.py"))]
    sys.stdout.flush()
    command += [f"--{name}={value}" for name, value in settings.items()]
    if sys.platform == "win32":  # there, execv returns to the prompt at once and splits arguments at spaces
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _free_port(host: str, asked: int | None) -> int:
    for port in [asked] if asked else range(DEFAULT_PORT, DEFAULT_PORT + 100):
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            problem = str(error.strerror).partition(" (while")[0]
        else:
            return port
    raise BertologyError(f"Cannot listen on {host}, port {asked or DEFAULT_PORT}: {problem}. Try --host or --port.")
