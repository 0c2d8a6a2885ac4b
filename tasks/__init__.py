"""Thin Prefect tasks: fetch inputs, call the core, store outputs, publish artifacts."""

import os

# Libraries read these when they are first imported, and the servers that Prefect starts inherit them.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    # OpenMP's own 300,000 stall a booster once another run wants a core, and 0 slows one that is alone.
    "GOMP_SPINCOUNT": "2000",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}.items():
    os.environ.setdefault(_name, _value)
