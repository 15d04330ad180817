from mldoctor.process.deadline import Deadline
from mldoctor.process.numbered_progress import NumberedProgress


class Stopped(Deadline):
    def now(self):
        return 0


def test_a_line_says_which_step_and_how_long_is_left():
    lines = []
    steps = NumberedProgress(lines.append, 3, Stopped(600))
    steps("run 1")
    steps.advance()
    steps("run 2")
    NumberedProgress(lines.append, 3, Stopped(89.5))("starting Python")
    NumberedProgress(lines.append, 0, Stopped(90))("starting Python")
    assert lines == [
        "step 1 of 3, at most 10 min left: run 1",
        "step 2 of 3, at most 10 min left: run 2",
        "step 1 of 3, at most 90 s left: starting Python",
        "starting Python",
    ]
