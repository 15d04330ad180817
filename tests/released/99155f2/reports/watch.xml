<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="5.42" tests="66" failures="0" errors="0" skipped="29">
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
    <testcase classname="mldoctor" name="python.broken-import" />
    <testcase classname="mldoctor" name="python.conflicts">
      <skipped message="no installed framework states a requirement" />
    </testcase>
    <testcase classname="mldoctor" name="job.swapping" />
    <testcase classname="mldoctor" name="job.throttled" />
    <testcase classname="mldoctor" name="job.other-process" />
    <testcase classname="mldoctor" name="job.pinned" />
    <testcase classname="mldoctor" name="job.oversubscribed" />
    <testcase classname="mldoctor" name="job.call-overhead" />
    <testcase classname="mldoctor" name="job.input" />
    <testcase classname="mldoctor" name="job.gpu">
      <skipped message="no NVIDIA GPU in the job's sight reports its load" />
    </testcase>
    <testcase classname="mldoctor" name="job.gil" />
    <testcase classname="mldoctor" name="job.one-thread">
      <system-out>One thread does the job's work while other cores idle, at plain.py:34.
It used 1.0 of 2 usable CPUs.
OMP_NUM_THREADS=1 holds its pool to one thread.
Let each library use every core.
unset OMP_NUM_THREADS</system-out>
    </testcase>
    <testcase classname="mldoctor" name="job.compute-bound" />
    <testcase classname="mldoctor" name="job.unexplained" />
    <testcase classname="mldoctor" name="machine.steal" />
    <testcase classname="mldoctor" name="machine.memory-limit" />
    <testcase classname="mldoctor" name="machine.cpu-quota" />
    <testcase classname="mldoctor" name="machine.cpuset" />
    <testcase classname="mldoctor" name="machine.huge-pages" />
    <testcase classname="mldoctor" name="machine.shared-memory" />
    <testcase classname="mldoctor" name="machine.power">
      <skipped message="not gathered" />
    </testcase>
    <testcase classname="mldoctor" name="machine.thermal">
      <skipped message="not gathered" />
    </testcase>
    <testcase classname="mldoctor" name="machine.emulation" />
    <testcase classname="mldoctor" name="threads.affinity" />
    <testcase classname="mldoctor" name="threads.binding" />
    <testcase classname="mldoctor" name="threads.processes">
      <skipped message="no launcher says that it runs several processes here" />
    </testcase>
    <testcase classname="mldoctor" name="threads.best-count">
      <skipped message="a job is watched, and not benchmarked" />
    </testcase>
    <testcase classname="mldoctor" name="threads.competing-pools">
      <skipped message="two pools are normal; --deep measures how they compete" />
    </testcase>
    <testcase classname="mldoctor" name="threads.openmp-runtimes" />
    <testcase classname="mldoctor" name="precision.advice">
      <skipped message="a job is watched, and not benchmarked" />
    </testcase>
    <testcase classname="mldoctor" name="timing.traps">
      <skipped message="a job is watched, and not benchmarked" />
    </testcase>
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
    <testcase classname="mldoctor" name="speed.unknown-variable">
      <skipped message="a job is watched, and not benchmarked" />
    </testcase>
    <testcase classname="mldoctor" name="speed.unexplained">
      <skipped message="a job is watched, and not benchmarked" />
    </testcase>
    <testcase classname="mldoctor" name="storage.environment">
      <skipped message="storage was not examined" />
    </testcase>
    <testcase classname="mldoctor" name="storage.data">
      <skipped message="no --data folder was given" />
    </testcase>
    <testcase classname="mldoctor" name="tensor.no-compiler">
      <skipped message="neither PyTensor nor Theano was examined" />
    </testcase>
    <testcase classname="mldoctor" name="tensor.no-blas">
      <skipped message="neither PyTensor nor Theano was examined" />
    </testcase>
    <testcase classname="mldoctor" name="tensor.float64">
      <skipped message="neither PyTensor nor Theano was examined" />
    </testcase>
    <testcase classname="mldoctor" name="threads.too-few">
      <system-out>OMP_NUM_THREADS=1 holds NumPy to 1 thread, and 2 cores are usable.
Let each library use every core.
unset OMP_NUM_THREADS</system-out>
    </testcase>
    <testcase classname="mldoctor" name="threads.too-many" />
    <testcase classname="mldoctor" name="threads.over-quota" />
    <testcase classname="mldoctor" name="threads.onnxruntime">
      <skipped message="onnxruntime is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="versions.regression" />
  </testsuite>
</testsuites>
