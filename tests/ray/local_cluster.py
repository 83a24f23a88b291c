"""A Ray cluster on the loopback address that talks to nothing else. Import this before Ray."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ |= {
    # Despite its name, this makes Ray take the loopback address on any system, and not look for a route outside.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # Ray would lower its workers' priority, and they would starve on a busy machine.
    "RAY_worker_niceness": "0",
    "HF_HUB_OFFLINE": "1",
}

import ray  # noqa: E402
from ray._private.accelerators import get_all_accelerator_resource_names  # noqa: E402


@contextmanager
def local_cluster(cpus: int, gpus: int) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="ray") as home, socket.create_server(("127.0.0.1", 0)) as proxy:
        # Without this file, Ray asks the clouds' metadata servers where it is, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        # Any other web request would end at `proxy`, which forwards nothing.
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}
        os.environ |= {"HOME": home} | proxies | {name.upper(): value for name, value in proxies.items()}
        ray.init(
            address="local",
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
            include_dashboard=False,
            num_cpus=cpus,
            num_gpus=gpus,
            # A stated count is not detected.
            resources={name: 0 for name in get_all_accelerator_resource_names() if name != "GPU"},
            object_store_memory=200_000_000,
            logging_level="error",
            log_to_driver=False,
        )
        try:
            yield
        finally:
            ray.shutdown()
        proxy.setblocking(False)
        try:
            request = proxy.accept()[0].recv(200)
        except BlockingIOError:
            return
        raise AssertionError(f"Ray tried to reach the outside: {request!r}")
