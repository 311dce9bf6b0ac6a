"""A real llama.cpp server with a tiny model, for the live tests.

`python -m tests.real.llama` prepares `.llama/`; `serve()` runs the server from it.
"""

import contextlib
import http.client
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOME = Path(__file__).resolve().parents[2] / ".llama"
ENVIRONMENT = HOME / "env"
INSTALLED = ENVIRONMENT / ".complete"
MODEL = HOME / "SmolLM2-135M-Instruct-Q8_0.gguf"

CONDA_PACKAGE = "llama.cpp=9222=cpu*"
PIP_PACKAGES = "huggingface_hub gguf safetensors numpy"
MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
STARTUP_SECONDS = 60

# Other tests run beside it, and on a shared core a second thread doubles the time by waiting for the first.
# Flash attention makes generation three times slower on a CPU.
SPEED_FLAGS = "--threads 1 --threads-batch 1 --flash-attn off --cache-type-k f32 --cache-type-v f32"
# Unpenalised, so small a model repeats one finding until the cap. At 2 it writes endless gibberish instead.
# Most answers now finish, but only maxItems and maxLength in the request's schema make that certain.
SAMPLING_FLAGS = "--temp 0 --repeat-penalty 1.3 --repeat-last-n 256"
# Ends prose at its first paragraph. JSON cannot contain it, since a string holds no raw line break.
STOP_FLAGS = ("--reverse-prompt", ".\n")


class LlamaError(RuntimeError):
    """The server cannot be prepared or started."""


def find_server():
    if on_path := shutil.which("llama-server"):
        return Path(on_path)
    return ENVIRONMENT / "bin" / "llama-server" if INSTALLED.exists() else None


def is_prepared():
    return find_server() is not None and MODEL.exists()


def prepare():
    HOME.mkdir(exist_ok=True)
    # The model goes first, so that a missing pip package shows before the larger install.
    if not MODEL.exists():
        build_model()
    if find_server() is None:
        install_server()


def install_server():
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        raise LlamaError(
            "Neither llama-server nor micromamba is on PATH. "
            "Install llama.cpp yourself, or install micromamba and run this again."
        )
    # A conda environment cannot be renamed into place, so a marker tells a whole one from a partial one.
    shutil.rmtree(ENVIRONMENT, ignore_errors=True)
    print(f"Installing {CONDA_PACKAGE} from conda-forge", flush=True)
    command = [micromamba, "create", "-y", "-q", "-p", ENVIRONMENT, "-c", "conda-forge", CONDA_PACKAGE]
    if subprocess.run(command, check=False).returncode:
        raise LlamaError(f"micromamba could not install {CONDA_PACKAGE}. Put your own llama-server on PATH.")
    INSTALLED.touch()


def build_model():
    try:
        from huggingface_hub import hf_hub_download

        from tests.real.convert import convert
    except ModuleNotFoundError as error:
        raise LlamaError(f"{error.name} is missing. Run: pip install {PIP_PACKAGES}") from error
    print(f"Downloading and converting {MODEL_NAME}", flush=True)
    download = HOME / "download"
    for name in MODEL_FILES:
        hf_hub_download(MODEL_NAME, name, local_dir=download)
    partial = download / "partial.gguf"
    convert(download, partial)
    partial.replace(MODEL)
    shutil.rmtree(download)


@contextlib.contextmanager
def serve(cache=True, context=4096):
    """Run a one-slot server on a free loopback port and yield its base URL."""
    if not is_prepared():
        raise LlamaError("The local server is not prepared. Run: python -m tests.real.llama")
    port = free_port()
    flags = (
        f"--host 127.0.0.1 --port {port} --offline --no-warmup --parallel 1 --ctx-size {context} "
        # The host cache would bring back an earlier test's prompts.
        f"--cache-ram 0 {'--cache-prompt' if cache else '--no-cache-prompt'} {SPEED_FLAGS} {SAMPLING_FLAGS}"
    )
    command = [find_server(), "--model", MODEL, *STOP_FLAGS, *flags.split()]
    # llama-server takes options, a required key among them, from LLAMA_* variables.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until_healthy(process, port, log)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            # It has nothing to save, and a polite signal would wait for a running answer.
            process.kill()
            process.wait()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_healthy(process, port, log):
    deadline = time.monotonic() + STARTUP_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if is_healthy(port):
            return
        time.sleep(0.05)
    problem = f"was not ready in {STARTUP_SECONDS} s" if process.poll() is None else "stopped while starting"
    log.seek(0)
    raise LlamaError(f"llama-server {problem}. Its log ends:\n{log.read()[-2000:].decode(errors='replace')}")


def is_healthy(port):
    # Unlike urllib, http.client ignores proxy variables.
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=2)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def main():
    try:
        prepare()
    except LlamaError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run this again to finish.")
    print(f"Ready: {find_server()} with {MODEL.name}")


if __name__ == "__main__":
    main()
