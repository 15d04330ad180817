"""What `tune` and `compare` with a command share."""

from ..experiments.command_trials import CommandTrials
from ..machine.load import LoadMeter
from ..workloads.runner import Runner, RunOptions
from .session import Session


def open_trials(session: Session, runs: RunOptions) -> CommandTrials:
    pool = session.pool
    meter = LoadMeter(session.limits, lambda: pool.supervisor.pids, runs_commands=True)
    trials = CommandTrials(Runner(pool, runs), meter, pool.deadline, session.progress)
    if session.no_turn:
        trials.give_up("busy", session.no_turn)
    return trials
