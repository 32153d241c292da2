"""How Ray Train's workers find each other. By default, torch listens for them on every interface."""

import os
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray.train
import torch.distributed as dist
from ray.train.torch.config import TorchConfig, _TorchBackend


class _Backend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if ray.util.get_node_ip_address() != "127.0.0.1":
            super().on_start(worker_group, backend_config)
            return
        meeting_place = Path(tempfile.gettempdir(), f"shiwake-{uuid.uuid4().hex}")
        worker_group.execute(_join, str(backend_config.backend), meeting_place.as_uri())


@dataclass
class LoopbackOnOneMachine(TorchConfig):
    @property
    def backend_cls(self) -> type[_TorchBackend]:
        return _Backend


def _join(backend: str, file_uri: str) -> None:
    if os.name == "posix":
        os.environ[f"{backend.upper()}_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    context = ray.train.get_context()
    dist.init_process_group(
        backend, file_uri, rank=context.get_world_rank(), world_size=context.get_world_size()
    )
