"""`mldoctor completion`: a script that completes commands and options."""

import argparse

import shtab

from .arguments import COMMANDS, main_parser
from .output import say

PATHS = ("FILE", "PATH", "DIR", "REPORT", "REPORT_OR_PYTHON")  # as --help names them


def run(arguments: argparse.Namespace) -> int:
    parser = main_parser()
    commands = parser.add_subparsers()
    for name, (text, declare) in COMMANDS.items():
        declare(commands.add_parser(name, help=text))
    for command in (parser, *commands.choices.values()):
        for action in command._actions:
            if action.metavar in PATHS:
                vars(action)["complete"] = shtab.FILE
    say(shtab.complete(parser, arguments.shell) + "\n")
    return 0
