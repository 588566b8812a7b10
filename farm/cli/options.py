"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

USUAL_ADB = "127.0.0.1:5037"
USUAL_INVENTORY = Path("inventory.yaml")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
AdbOption = Annotated[
    str,
    typer.Option(envvar="FEEDAUDIT_ADB", help="The adb server, as HOST:PORT."),
]
RunArgument = Annotated[Path, typer.Argument(help="The run's folder.")]
PhoneOption = Annotated[
    list[str] | None, typer.Option(help="Only this serial or account. May be repeated.")
]
InventoryOption = Annotated[Path, typer.Option(help="The inventory file.")]
ProfileOption = Annotated[
    Path | None, typer.Option(help="A file with your changes to the app's profile.")
]
