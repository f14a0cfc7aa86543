"""Named settings. Nothing here is ever chosen by a data set's name."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {}
