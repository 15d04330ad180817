<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="0.01" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="mldoctor" name="threads.too-few">
      <system-out>default-slow.json is 2.0&#215; slower on NumPy float64 matrix product. OMP_NUM_THREADS=1 holds NumPy to 1 thread, and 2 cores are usable.
NumPy float64 matrix product: 22.6 GFLOP/s on default-slow.json, and 44.6 GFLOP/s on the usual node.
NumPy float32 matrix product: 43.4 GFLOP/s on default-slow.json, and 85.1 GFLOP/s on the usual node.
Let each library use every core.
unset OMP_NUM_THREADS</system-out>
    </testcase>
    <testcase classname="mldoctor" name="settings.allocator">
      <system-out>On default-slow.json only: PYTHONMALLOC=debug makes Python check every allocation.
Remove it.
unset PYTHONMALLOC</system-out>
    </testcase>
  </testsuite>
</testsuites>
