"""Pretrained encoders: a folder, the Hugging Face cache, or one download into that cache."""

from pathlib import Path

from shiwake.lib.encoders import BY_LANGUAGE, ENCODERS
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Notice, tell

_DESCRIPTIONS = ["*.json", "*.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_WEIGHTS = ("*.safetensors", "*pytorch_model*.bin")  # in order of preference


def fetch_encoder(name: str) -> Path:
    """The encoder's folder. One that is already on this machine causes no connection attempt."""
    if (Path(name).expanduser() / "config.json").is_file():
        return Path(name).expanduser().resolve()

    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils.tqdm import disable_progress_bars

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
        if folder is None:
            tell(Notice(f"Downloading {name}, once."))
            folder = look(offline=False)
        reason = "it has no PyTorch or safetensors weights"
    except (OSError, HFValidationError) as error:
        folder, reason = None, str(error).strip().splitlines()[0]
    if folder is None:
        raise UserError(
            f"The encoder {name!r} is no folder with a config.json, and could not be downloaded ({reason}). "
            f"Give a Hugging Face name or a folder, or one of: {', '.join([*BY_LANGUAGE, *ENCODERS])}."
        )
    return folder
