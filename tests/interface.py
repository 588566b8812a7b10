"""The command line and the public Python names, as plain data."""

import enum
import inspect
from importlib import import_module
from typing import Literal, get_args, get_origin

import typer.main

from farm.cli import app

PACKAGES = ("agents", "classifiers", "stats")


def commands(command=None, path="feedaudit"):
    command = command or typer.main.get_command(app)
    found = {path: {"arguments": [], "flags": {}}}
    for parameter in command.params:
        facts = {
            "required": parameter.required,
            "default": None if parameter.default is None else str(parameter.default),
            "choices": _choices(parameter.type_descriptor.annotation),
        }
        if parameter.param_type_name == "argument":
            found[path]["arguments"].append(facts)
        elif "completion" not in parameter.name:
            for flag in parameter.opts + parameter.secondary_opts:
                found[path]["flags"][flag] = facts | {"takes_value": not parameter.is_flag}
    for name, below in getattr(command, "commands", {}).items():
        found |= commands(below, f"{path} {name}")
    return found


def _choices(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, enum.Enum):
        return {str(choice.value): True for choice in annotation}
    return dict.fromkeys(get_args(annotation), True) if get_origin(annotation) is Literal else {}


def public_names():
    """Each name and each public member of a class, with its parameters if it can be called."""
    found = {}
    for package in PACKAGES:
        module = import_module(package)
        for name in module.__all__:
            thing = getattr(module, name)
            found[f"{package}.{name}"] = _parameters(thing)
            for member in _members(thing) if inspect.isclass(thing) else ():
                found[f"{package}.{name}.{member}"] = _parameters(getattr(thing, member, None))
    return found


def _members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.split(".")[0] in PACKAGES]
    names = {name for base in ours for name in [*vars(base), *inspect.get_annotations(base)]}
    return sorted(name for name in names if not name.startswith("_"))


def _parameters(thing):
    if inspect.isclass(thing) and issubclass(thing, Exception | enum.Enum):
        return None
    if not (inspect.isclass(thing) or inspect.isfunction(thing) or inspect.ismethod(thing)):
        return None
    return [
        {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "default": "required"
            if parameter.default is parameter.empty
            else repr(parameter.default),
        }
        for parameter in inspect.signature(thing).parameters.values()
    ]
