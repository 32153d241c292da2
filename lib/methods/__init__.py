"""Methods. Each is a loss or none; the loss's head, if it has one, decides, and otherwise the neighbours."""

from typing import NamedTuple

from shiwake.lib.config import Config
from shiwake.lib.errors import UserError

SAME_LABEL = "+same-label"  # a suffix that adds Paper A's term to any loss


class Method(NamedTuple):
    loss: str | None  # the import path of a shiwake.lib.methods.base.Loss
    multi_label: bool = False
    has_head: bool = False
    needs_pairs: bool = False  # of texts with the same label, in each batch
    same_label: bool = False


_HERE = "shiwake.lib.methods"
METHODS = {
    "adacos": Method(f"{_HERE}.adacos:AdaCos"),
    "arcface": Method(f"{_HERE}.margins:ArcFace"),
    "cosface": Method(f"{_HERE}.margins:CosFace"),
    "frozen": Method(None, multi_label=True),
    "softmax": Method(f"{_HERE}.softmax:Softmax", multi_label=True, has_head=True),
    "same-label": Method(f"{_HERE}.softmax:Softmax", multi_label=True, has_head=True, same_label=True),
    "supcon": Method(f"{_HERE}.supcon:SupCon", multi_label=True, needs_pairs=True),
}


def find_method(name: str) -> Method:
    method = METHODS.get(name.removesuffix(SAME_LABEL))
    if method is None:
        raise UserError(
            f"There is no method {name!r}. Choose from: auto, {', '.join(METHODS)}; "
            f"or add {SAME_LABEL} to one that has a loss, as in adacos{SAME_LABEL}."
        )
    if not name.endswith(SAME_LABEL):
        return method
    if method.loss is None:
        raise _refusal(f"{name} has no loss to add the term to", [n for n, m in METHODS.items() if m.loss])
    return method._replace(same_label=True)


def resolve_method(config: Config, n_classes: int, multi_label: bool) -> str:
    """The name of the method to use, or a refusal that names those that can work."""
    name = config.method
    if name == "auto":
        name = "softmax" if multi_label else "adacos" if n_classes > 1 else "frozen"
    method = find_method(name)
    if multi_label and not method.multi_label:
        usable = [n for n, m in METHODS.items() if m.multi_label]
        raise _refusal(f"{name} needs one label a text, and this data is multi-label", usable)
    if n_classes == 1 and method.loss and not multi_label:
        raise _refusal(f"{name} needs two classes, and this data has one", ["frozen"])
    if config.decision.novelty in ("probability", "margin") and (multi_label or not method.has_head):
        raise UserError(
            f"decision.novelty: {config.decision.novelty} needs one label a text and the method "
            f"{' or '.join(n for n, m in METHODS.items() if m.has_head)}. Use distance instead."
        )
    return name


def _refusal(reason: str, usable: list[str]) -> UserError:
    return UserError(f"The method {reason}. These can work: {', '.join(usable)}.")
