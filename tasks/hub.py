"""Pretrained encoders: a folder, the Hugging Face cache, or one download into that cache."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path

from shiwake.lib.encoders import BY_LANGUAGE, ENCODERS
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell
from shiwake.lib.quiet import muted

_DESCRIPTIONS = ["*.json", "*.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_WEIGHTS = ("*.safetensors", "*pytorch_model*.bin")  # in order of preference
_LONGEST_WAIT_S = 86_400  # the hub's HTTP client overflows on a timeout that is meant as never


def fetch_encoder(name: str) -> Path:
    """The encoder's folder. One that is whole on this machine causes no connection attempt."""
    if (Path(name).expanduser() / "config.json").is_file():
        return Path(name).expanduser().resolve()

    from huggingface_hub import constants, get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError, GatedRepoError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    for timeout in "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
        setattr(constants, timeout, min(getattr(constants, timeout), _LONGEST_WAIT_S))

    def is_whole(folder: Path) -> bool:
        """transformers caches single files, and leaves out those that say how to pool."""
        with suppress(CachedRepoTreeNotFoundError):
            return (folder / "modules.json").is_file() or bool(get_cached_repo_tree(name))
        return False

    def look(*, offline: bool) -> Path | None:
        for weights in _WEIGHTS:
            wanted = [*_DESCRIPTIONS, weights]
            try:
                found = snapshot_download(
                    name, allow_patterns=wanted, ignore_patterns=_OTHER_RUNTIMES, local_files_only=offline
                )
            except FileNotFoundError:
                if not offline:
                    raise
            else:
                if any(Path(found).glob(weights)) and Path(found, "config.json").is_file():
                    return Path(found)
        return None

    try:
        with disable_progress_bars():
            folder = look(offline=True)
        if folder is None or not is_whole(folder):
            tell(Notice(f"Downloading {name}, once."))
            with nullcontext() if sys.stderr.isatty() else disable_progress_bars(), muted():
                folder = look(offline=False)
        reason = "it has no PyTorch or safetensors weights"
    except GatedRepoError:
        folder, reason = None, "it is gated: accept its terms on its page, and set HF_TOKEN"
    except Exception as error:  # the hub passes on those of its HTTP client, of a proxy and of its parser
        folder, reason = None, (str(error).strip() or type(error).__name__).splitlines()[0]
    if folder is None:
        raise UserError(
            f"The encoder {name!r} is no folder with a config.json, and could not be downloaded ({reason}). "
            f"Give a Hugging Face name or a folder, or one of: {', '.join([*BY_LANGUAGE, *ENCODERS])}."
        )
    return folder
