<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="7.39" tests="73" failures="0" errors="0" skipped="36">
    <testcase classname="mldoctor" name="gpu.other">
      <skipped message="no framework is built for ROCm, MPS or XPU" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.qualcomm">
      <skipped message="there is no Qualcomm SDK or provider" />
    </testcase>
    <testcase classname="mldoctor" name="blas.unoptimised" />
    <testcase classname="mldoctor" name="blas.forced-kernel" />
    <testcase classname="mldoctor" name="blas.old-kernel" />
    <testcase classname="mldoctor" name="blas.mkl-on-amd" />
    <testcase classname="mldoctor" name="gpu.driver">
      <skipped message="there is no NVIDIA GPU" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.hidden">
      <skipped message="there is no NVIDIA GPU" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.unused">
      <skipped message="no NVIDIA GPU is in sight" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.packages" />
    <testcase classname="mldoctor" name="gpu.throttled">
      <skipped message="no NVIDIA GPU is in sight" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.power-limit">
      <skipped message="no NVIDIA GPU is in sight" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.link">
      <skipped message="no NVIDIA GPU is in sight" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.mig">
      <skipped message="no NVIDIA GPU is in sight" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.shared">
      <skipped message="no NVIDIA GPU is in sight" />
    </testcase>
    <testcase classname="mldoctor" name="python.broken-import" />
    <testcase classname="mldoctor" name="python.conflicts">
      <skipped message="no installed framework states a requirement" />
    </testcase>
    <testcase classname="mldoctor" name="python.shadowed" />
    <testcase classname="mldoctor" name="job.swapping">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.throttled">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.other-process">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.pinned">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.oversubscribed">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.call-overhead">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.input">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.gpu">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.gil">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.one-thread">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.compute-bound">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="job.unexplained">
      <skipped message="only watch and tune see a job" />
    </testcase>
    <testcase classname="mldoctor" name="live.threads">
      <skipped message="only mldoctor.diagnose() sees a running program" />
    </testcase>
    <testcase classname="mldoctor" name="live.settings">
      <skipped message="only mldoctor.diagnose() sees a running program" />
    </testcase>
    <testcase classname="mldoctor" name="machine.busy" />
    <testcase classname="mldoctor" name="machine.steal" />
    <testcase classname="mldoctor" name="machine.memory-pressure" />
    <testcase classname="mldoctor" name="machine.memory-limit" />
    <testcase classname="mldoctor" name="machine.cpu-quota" />
    <testcase classname="mldoctor" name="machine.cpuset" />
    <testcase classname="mldoctor" name="machine.huge-pages" />
    <testcase classname="mldoctor" name="machine.shared-memory" />
    <testcase classname="mldoctor" name="machine.power">
      <skipped message="the system does not show how its clock is managed" />
    </testcase>
    <testcase classname="mldoctor" name="machine.thermal">
      <skipped message="this CPU shows no count of thermal throttling" />
    </testcase>
    <testcase classname="mldoctor" name="machine.emulation" />
    <testcase classname="mldoctor" name="threads.affinity" />
    <testcase classname="mldoctor" name="threads.binding" />
    <testcase classname="mldoctor" name="threads.processes">
      <skipped message="no launcher says that it runs several processes here" />
    </testcase>
    <testcase classname="mldoctor" name="threads.best-count" />
    <testcase classname="mldoctor" name="threads.competing-pools">
      <skipped message="scipy is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="threads.openmp-runtimes" />
    <testcase classname="mldoctor" name="precision.advice">
      <system-out>In NumPy on the CPU, stay with float32; float16 is 433&#215; slower; subnormal values are 143&#215; slower, so flush them to zero.
</system-out>
    </testcase>
    <testcase classname="mldoctor" name="timing.traps">
      <system-out>Warm up first: a NumPy matrix-vector product took 493 &#181;s once, and 28.3 &#181;s when warm.

An index list copies (NumPy, 4000&#215;512 by a vector): the whole took 347 &#181;s, half as a view 146 &#181;s, the same half by index list 1.92 ms, and one row by scalar index 4.35 &#181;s.
</system-out>
    </testcase>
    <testcase classname="mldoctor" name="python.mismatch" />
    <testcase classname="mldoctor" name="python.end-of-life" />
    <testcase classname="mldoctor" name="python.debug-build" />
    <testcase classname="mldoctor" name="python.unoptimised">
      <system-out>Python was built without --enable-optimizations, which slows pure Python code a little.
Use an optimised build (python.org, conda-forge, uv), or rebuild with PYTHON_CONFIGURE_OPTS='--enable-optimizations --with-lto'.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="settings.instructions" />
    <testcase classname="mldoctor" name="settings.jit">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="settings.allocator" />
    <testcase classname="mldoctor" name="settings.debugging" />
    <testcase classname="mldoctor" name="settings.protobuf">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="settings.gpu">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="speed.unknown-variable" />
    <testcase classname="mldoctor" name="speed.unexplained" />
    <testcase classname="mldoctor" name="storage.environment" />
    <testcase classname="mldoctor" name="storage.data" />
    <testcase classname="mldoctor" name="tensor.no-compiler">
      <skipped message="neither PyTensor nor Theano was examined" />
    </testcase>
    <testcase classname="mldoctor" name="tensor.no-blas">
      <skipped message="neither PyTensor nor Theano was examined" />
    </testcase>
    <testcase classname="mldoctor" name="tensor.float64">
      <skipped message="neither PyTensor nor Theano was examined" />
    </testcase>
    <testcase classname="mldoctor" name="threads.too-few" />
    <testcase classname="mldoctor" name="threads.too-many" />
    <testcase classname="mldoctor" name="threads.over-quota" />
    <testcase classname="mldoctor" name="threads.onnxruntime">
      <skipped message="onnxruntime is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="versions.regression" />
  </testsuite>
</testsuites>
