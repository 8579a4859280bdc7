"""The shipped proxy, on loopback and without TLS."""

from contextlib import asynccontextmanager

import psutil

from programs import running, shipped
from support import until


@asynccontextmanager
async def nginx(folder, port, node_ports):
    ours = {f"10.0.0.{11 + index}:8000": f"127.0.0.1:{each}" for index, each in enumerate(node_ports)}
    site = shipped("nginx.conf", folder, ours | {"listen 443 ssl": f"listen 127.0.0.1:{port}", "    ssl_cert": "#"})
    spaces = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "main.conf").write_text(
        f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {spaces} include {site}; }}"
    )
    with running(folder, "nginx", "-p", folder, "-c", "main.conf", "-e", "stderr"):
        await until(lambda: any(each.laddr.port == port for each in psutil.net_connections() if not each.raddr))
        yield
