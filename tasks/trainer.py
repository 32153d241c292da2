"""Ray Train's trainer, without the parts that a cell does not use."""

from collections.abc import Callable
from typing import Any

from ray.train import BackendConfig
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.execution.callback import WorkerGroupCallback
from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from shiwake.lib.resources import Size
from shiwake.tasks.cluster import reservation

_WAIT_MINUTES = 60  # for resources that the cluster may supply, but does not


class _NoDatasets(WorkerGroupCallback):
    def before_init_train_context(self, workers: list[Any]) -> dict[str, list[Any]]:
        return {"dataset_shard_provider": [None] * len(workers)}


class _LeanTrainer(DataParallelTrainer):
    """Starts no process to deal out Ray Data's shards: each worker reads the cell's rows itself."""

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [_NoDatasets() if isinstance(each, DatasetsCallback) else each for each in callbacks]


def trainer_for(
    work: Callable[[dict[str, Any]], None],
    settings: dict[str, Any],
    size: Size,
    folder: str,
    environment: dict[str, Any],
) -> DataParallelTrainer:
    run: Any = RunConfig(  # the trainer's annotation names the class of Ray Train's first version
        name="checkpoints",
        storage_path=folder,
        checkpoint_config=CheckpointConfig(num_to_keep=1),
        failure_config=FailureConfig(controller_failure_limit=_WAIT_MINUTES),
        worker_runtime_env=environment,
    )
    each = {"CPU": size.cpus} | ({"GPU": size.gpus} if size.gpus else {}) | reservation("training")
    scaling: Any = ScalingConfig(num_workers=size.workers, use_gpu=size.gpus > 0, resources_per_worker=each)
    return _LeanTrainer(
        work,
        train_loop_config=settings,
        backend_config=_backend(size),
        scaling_config=scaling,
        run_config=run,
    )


def _backend(size: Size) -> BackendConfig:
    if size.workers == 1:
        return BackendConfig()
    from shiwake.tasks.process_group import LoopbackOnOneMachine

    return LoopbackOnOneMachine("nccl" if size.gpus == 1 else "gloo")  # NCCL cannot share a GPU
