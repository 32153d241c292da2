"""Runs retrains in forks of itself, which spares each the imports. A line on standard input starts one.

The line is the number of the step or MLflow write before which the fork is killed. The answer is that
point's name, or "ended".
"""

import os
import signal
import sys

import sklearn.linear_model  # noqa: F401
import transformers.models.bert.modeling_bert  # noqa: F401
from mlflow import MlflowClient

import shiwake
import shiwake.lib.training  # noqa: F401
from shiwake.flows.retrain import retrain
from shiwake.tasks import step, versions

WRITES = ["create_logged_model", "log_model_artifacts", "create_model_version", "set_tag", "set_terminated"]
WRITES += ["set_model_version_tag", "set_registered_model_tag", "set_registered_model_alias"]


def retrain_until(n_left):
    def passing(name):
        nonlocal n_left
        if (n_left := n_left - 1) == 0:
            print(name, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def counted(method):
        def call(*args, **kwargs):
            passing(method.__name__)
            return method(*args, **kwargs)

        return call

    step.flow_run_id = lambda: passing(sys._getframe(1).f_locals["function"].__name__)
    for name in WRITES:
        setattr(MlflowClient, name, counted(getattr(MlflowClient, name)))
    versions.TURN_S = 1
    retrain.fn("d", "m")
    print("ended", flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            try:
                retrain_until(int(line))
            except BaseException as error:
                print(f"failed: {error!r}", flush=True)
            os._exit(0)
        os.waitpid(child, 0)
