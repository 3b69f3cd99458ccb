"""Version check for pickled models, which load only in the version of `cbc` that wrote them."""

from collections.abc import Callable

from cbc._support import version


def check_version(pickled_version: str) -> None:
    """Raise ``ValueError`` unless ``pickled_version`` equals the installed version."""
    if pickled_version != version.VERSION:
        raise ValueError(
            f"This model was pickled by cbc {pickled_version}, and this is cbc {version.VERSION}. "
            "Refit the model, or load it with the version that pickled it."
        )


class _VersionCheck:
    """An object that calls `check_version` when it is unpickled."""

    def __reduce__(self) -> tuple[Callable[[str], None], tuple[str]]:
        return check_version, (version.VERSION,)


class Versioned:
    """Mixin that pickles the version first, so that it is checked before other state is loaded."""

    def __getstate__(self) -> dict[str, object]:
        return {"_version_check": _VersionCheck(), **super().__getstate__()}  # type: ignore[dict-item]

    def __setstate__(self, state: dict[str, object]) -> None:
        del state["_version_check"]
        getattr(super(), "__setstate__", vars(self).update)(state)
