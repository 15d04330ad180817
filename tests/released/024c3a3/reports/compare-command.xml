<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="29.37" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="mldoctor" name="compare.culprit">
      <system-out>Your command is 1.7&#215; slower with pandas 1.5.0 than with pandas 1.5.3.
The time grew in column_setitem (pandas/core/internals/managers.py).
That is from 5 pairs of runs. It printed the same results on both sides.
In the environment new, use pandas 1.5.3.
/srv/new/bin/python -m ensurepip
/srv/new/bin/python -m pip install pandas==1.5.3</system-out>
    </testcase>
  </testsuite>
</testsuites>
