"""Give each line of a mock's `calls.jsonl` to the real client's parser, and to nothing else."""

import importlib.util
import json
import sys
from pathlib import Path
from unittest import mock


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"a parser tried to reach {arguments}")


def parse_kaggle(arguments):
    # Importing the package signs in, so its __init__ is left out, and a mock is its API.
    if "kaggle" not in sys.modules:
        package = importlib.util.module_from_spec(importlib.util.find_spec("kaggle"))
        sys.modules["kaggle"] = package
        real = importlib.import_module("kaggle.api.kaggle_api_extended").KaggleApi
        vars(package).update(__version__="", KaggleApi=real, api=mock.MagicMock())
    with mock.patch.object(sys, "argv", ["kaggle", *arguments]), mock.patch("builtins.print"):
        importlib.import_module("kaggle.cli").main()
    name, _, options = sys.modules["kaggle"].api.method_calls[-1]
    return {"call": name, **options}


def parse_colab(arguments):
    import typer
    from colab_cli.cli import app
    from colab_cli.commands.session import resolve_runtime_options

    name, *rest = arguments
    options = typer.main.get_command(app).commands[name].make_context(name, rest).params
    if name == "new":
        options["machine"] = resolve_runtime_options(options["gpu"], options["tpu"])[1].value
    return {"call": name, **options}


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    for line in Path(sys.argv[1]).read_text().splitlines():
        program, *arguments = json.loads(line)
        print(json.dumps({"kaggle": parse_kaggle, "colab": parse_colab}[program](arguments)))
