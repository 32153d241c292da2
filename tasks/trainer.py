"""Ray Train's trainer, without the parts that a cell does not use."""

from typing import Any

from ray.train import BackendConfig
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.execution.callback import WorkerGroupCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from shiwake.lib.resources import Size


class _NoDatasets(WorkerGroupCallback):
    def before_init_train_context(self, workers: list[Any]) -> dict[str, list[Any]]:
        return {"dataset_shard_provider": [None] * len(workers)}


class LeanTrainer(DataParallelTrainer):
    """Starts no process to deal out Ray Data's shards: each worker reads the cell's rows itself."""

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [_NoDatasets() if isinstance(each, DatasetsCallback) else each for each in callbacks]


def backend_for(size: Size) -> BackendConfig:
    if size.workers == 1:
        return BackendConfig()
    from shiwake.tasks.process_group import LoopbackOnOneMachine

    return LoopbackOnOneMachine("nccl" if size.gpus == 1 else "gloo")  # NCCL cannot share a GPU
