<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="9.79" tests="83" failures="0" errors="0" skipped="63">
    <testcase classname="mldoctor" name="tune.gain">
      <system-out>Your command: 7.2&#215; slower than it could be
Your command is faster with this change: unset PYTHONTRACEMALLOC.
That is from 3 pairs of runs, in alternation. It printed the same results on both sides.
Run your command with these settings.
unset PYTHONTRACEMALLOC</system-out>
    </testcase>
    <testcase classname="mldoctor" name="gpu.other">
      <skipped message="no framework is built for ROCm, MPS, XPU or DirectML" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.qualcomm">
      <skipped message="there is no Qualcomm SDK or provider" />
    </testcase>
    <testcase classname="mldoctor" name="blas.unoptimised">
      <skipped message="numpy is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="blas.forced-kernel">
      <skipped message="numpy is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="blas.old-kernel">
      <skipped message="numpy is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="blas.mkl-on-amd">
      <skipped message="numpy is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="build.torch-companions">
      <skipped message="no package that extends PyTorch needed an import" />
    </testcase>
    <testcase classname="mldoctor" name="python.gil">
      <skipped message="this Python is not a free-threaded build" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.driver">
      <skipped message="there is no NVIDIA GPU" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.hidden">
      <skipped message="there is no NVIDIA GPU" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.unused">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.packages" />
    <testcase classname="mldoctor" name="gpu.throttled">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.power-limit">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.link">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.mig">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="python.broken-import" />
    <testcase classname="mldoctor" name="python.conflicts">
      <skipped message="no installed framework states a requirement" />
    </testcase>
    <testcase classname="mldoctor" name="job.swapping">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.throttled">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.other-process">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.pinned">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.oversubscribed">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.call-overhead">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.pattern">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.input">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.gpu">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.gil">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.one-thread">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.compute-bound">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.unexplained">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.memory-growth">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.waiting-threads">
      <skipped message="it ran for under 1.5 s after start-up" />
    </testcase>
    <testcase classname="mldoctor" name="job.start-up" />
    <testcase classname="mldoctor" name="machine.steal">
      <skipped message="the job's steal time is not known" />
    </testcase>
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
      <skipped message="no framework with a thread pool was examined" />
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
      <skipped message="a distribution's build does not record whether it was profiled" />
    </testcase>
    <testcase classname="mldoctor" name="settings.instructions">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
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
    <testcase classname="mldoctor" name="python.bytecode" />
    <testcase classname="mldoctor" name="python.start-up-hooks" />
    <testcase classname="mldoctor" name="storage.environment">
      <skipped message="storage was not examined" />
    </testcase>
    <testcase classname="mldoctor" name="storage.data">
      <skipped message="no --data folder was given" />
    </testcase>
    <testcase classname="mldoctor" name="threads.too-few">
      <skipped message="no framework with a thread pool was examined" />
    </testcase>
    <testcase classname="mldoctor" name="threads.too-many">
      <skipped message="no framework with a thread pool was examined" />
    </testcase>
    <testcase classname="mldoctor" name="threads.over-quota">
      <skipped message="no framework with a thread pool was examined" />
    </testcase>
    <testcase classname="mldoctor" name="versions.regression" />
    <testcase classname="mldoctor" name="threads.competing-pools">
      <skipped message="two pools are normal; --deep measures how they compete" />
    </testcase>
    <testcase classname="mldoctor" name="threads.onnxruntime">
      <skipped message="onnxruntime is not installed" />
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
    <testcase classname="mldoctor" name="build.faiss">
      <skipped message="faiss is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="build.llama-cpp">
      <skipped message="llama_cpp is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="threads.llama-cpp">
      <skipped message="llama_cpp is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="build.pandas-strings">
      <skipped message="pandas is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="build.pillow">
      <skipped message="pillow is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="build.polars">
      <skipped message="polars is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="build.pyyaml">
      <skipped message="pyyaml is not installed" />
    </testcase>
    <testcase classname="mldoctor" name="threads.tokenizers">
      <skipped message="tokenizers is not installed" />
    </testcase>
  </testsuite>
</testsuites>
