<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="0.08" tests="3" failures="0" errors="0" skipped="0">
    <testcase classname="mldoctor" name="compare.version">
      <system-out>default-slow.json is 13&#215; slower on writing single cells in pandas. Pandas: 1.5.0, against 1.5.3 on the usual node.
Writing single cells in pandas: 3.17 k/s on default-slow.json, and 40.0 k/s on the usual node.
Of the differences that could cause this, it is the likeliest. That was not proved.
Match the usual node, and compare again.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="settings.debugging">
      <system-out>default-slow.json is 15&#215; slower on building Python objects. PYTHONTRACEMALLOC=1 records where every Python object is allocated. This accounts for 7.6&#215; of that.
Building Python objects: 0.130 M/s on default-slow.json, and 1.98 M/s on the usual node.
Remove the variable.
unset PYTHONTRACEMALLOC</system-out>
    </testcase>
    <testcase classname="mldoctor" name="settings.allocator">
      <system-out>default-slow.json is 15&#215; slower on building Python objects. PYTHONMALLOC=debug makes Python check every allocation. This accounts for 2.0&#215; of that.
Building Python objects: 0.130 M/s on default-slow.json, and 1.98 M/s on the usual node.
Remove the variable.
unset PYTHONMALLOC</system-out>
    </testcase>
  </testsuite>
</testsuites>
