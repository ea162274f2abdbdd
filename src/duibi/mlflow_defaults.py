"""Sets the environment variables that keep MLflow quiet and off the network."""

import os

# MLflow reads these as it is imported. By default it reports usage and fetches a catalogue.
_QUIET_MLFLOW = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "5",  # about a minute, enough for a server to restart
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
for _name, _value in _QUIET_MLFLOW.items():
    os.environ.setdefault(_name, _value)
