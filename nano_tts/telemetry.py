"""A local studio reports to no one."""

import os


def turn_off_onnx_telemetry() -> None:
    """Call it before ONNX Runtime is imported, which otherwise stores a device id and starts an uploader."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
