<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="0.07" tests="1" failures="0" errors="0" skipped="0">
    <testcase classname="mldoctor" name="compare.grown">
      <system-out>The job took 14 s in watch.json, and 5.0 s in watch-fast.json. That is 2.7&#215; slower, if both did the same work. In watch.json, the time grew most at prices.py:7, in pandas indexing.
</system-out>
    </testcase>
  </testsuite>
</testsuites>
