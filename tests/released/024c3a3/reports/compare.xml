<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="0.07" tests="4" failures="0" errors="0" skipped="0">
    <testcase classname="mldoctor" name="settings.debugging">
      <system-out>default-slow.json is 8.4&#215; slower on building Python objects. PYTHONTRACEMALLOC=1 records where every Python object is allocated.
Building Python objects: 0.130 M/s on default-slow.json, and 1.09 M/s on default.json.
Remove the variable.
unset PYTHONTRACEMALLOC</system-out>
    </testcase>
    <testcase classname="mldoctor" name="compare.version">
      <system-out>default-slow.json is 8.0&#215; slower on writing single cells in pandas. Pandas: 1.5.0, against 1.5.3 on default.json.
Writing single cells in pandas: 3.17 k/s on default-slow.json, and 25.4 k/s on default.json.
Of the differences that could cause this, it is the likeliest. That was not proved.
Match default.json, and compare again.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="settings.allocator">
      <system-out>On default-slow.json only: PYTHONMALLOC=debug makes Python check every allocation.
Remove the variable.
unset PYTHONMALLOC</system-out>
    </testcase>
    <testcase classname="mldoctor" name="compare.unexplained">
      <system-out>No difference in the facts accounts for 4.7&#215; on filling a new 48 MB array.
Filling a new 48 MB array: 2.35 GB/s on default-slow.json, and 11.1 GB/s on default.json.
NumPy element-wise exp: 24.1 M/s on default-slow.json, and 91.4 M/s on default.json.
NumPy float32 matrix multiplication: 30.3 GFLOP/s on default-slow.json, and 84.6 GFLOP/s on default.json.
NumPy float64 matrix multiplication: 11.5 GFLOP/s on default-slow.json, and 18.0 GFLOP/s on default.json.
</system-out>
    </testcase>
  </testsuite>
</testsuites>
