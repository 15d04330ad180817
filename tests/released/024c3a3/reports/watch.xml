<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="13.75" tests="82" failures="0" errors="0" skipped="51">
    <testcase classname="mldoctor" name="gpu.other">
      <skipped message="no framework is built for ROCm, MPS, XPU or DirectML" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.qualcomm">
      <skipped message="there is no Qualcomm SDK or provider" />
    </testcase>
    <testcase classname="mldoctor" name="blas.unoptimised" />
    <testcase classname="mldoctor" name="blas.forced-kernel" />
    <testcase classname="mldoctor" name="blas.old-kernel" />
    <testcase classname="mldoctor" name="blas.mkl-on-amd" />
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
    <testcase classname="mldoctor" name="python.broken-import">
      <skipped message="not examined: pandas" />
    </testcase>
    <testcase classname="mldoctor" name="python.conflicts">
      <skipped message="not examined: pandas" />
    </testcase>
    <testcase classname="mldoctor" name="job.swapping" />
    <testcase classname="mldoctor" name="job.throttled" />
    <testcase classname="mldoctor" name="job.other-process">
      <system-out>Another process is taking the job's CPUs: python3.11 (pid 10331), python3.11 (pid 11383).
Others used 1.4 of the 2 CPUs, and the job 0.6.
On average 0.4 of its threads were waiting for one.
Stop it, or lower its priority with renice, and then watch the job again.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="job.pinned">
      <skipped message="it cannot be judged while another process takes the job's CPUs" />
    </testcase>
    <testcase classname="mldoctor" name="job.oversubscribed">
      <skipped message="it cannot be judged while another process takes the job's CPUs" />
    </testcase>
    <testcase classname="mldoctor" name="job.call-overhead" />
    <testcase classname="mldoctor" name="job.pattern">
      <system-out>99% of the time goes to reading or writing a table one cell or row at a time.
prices.py:7 indexes a table in a loop, and each access has a high fixed cost.
Compute with whole columns. If you need the loop, take the columns out with .to_numpy() first.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="job.input">
      <skipped message="it cannot be judged while another process takes the job's CPUs" />
    </testcase>
    <testcase classname="mldoctor" name="job.gpu">
      <skipped message="no NVIDIA GPU that the job can see reports its load" />
    </testcase>
    <testcase classname="mldoctor" name="job.gil">
      <skipped message="it cannot be judged while another process takes the job's CPUs" />
    </testcase>
    <testcase classname="mldoctor" name="job.one-thread">
      <skipped message="it cannot be judged while another process takes the job's CPUs" />
    </testcase>
    <testcase classname="mldoctor" name="job.compute-bound">
      <skipped message="another finding names what limits the job" />
    </testcase>
    <testcase classname="mldoctor" name="job.unexplained" />
    <testcase classname="mldoctor" name="job.memory-growth" />
    <testcase classname="mldoctor" name="job.waiting-threads">
      <skipped message="another finding says why its threads wait" />
    </testcase>
    <testcase classname="mldoctor" name="job.start-up" />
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
    <testcase classname="mldoctor" name="threads.binding">
      <skipped message="not examined: pandas" />
    </testcase>
    <testcase classname="mldoctor" name="threads.processes">
      <skipped message="no launcher says that it runs several processes here" />
    </testcase>
    <testcase classname="mldoctor" name="threads.best-count">
      <skipped message="a job is watched, and not benchmarked" />
    </testcase>
    <testcase classname="mldoctor" name="threads.openmp-runtimes">
      <skipped message="not examined: pandas" />
    </testcase>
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
      <skipped message="not examined: pandas" />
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
    <testcase classname="mldoctor" name="threads.too-few" />
    <testcase classname="mldoctor" name="threads.too-many" />
    <testcase classname="mldoctor" name="threads.over-quota" />
    <testcase classname="mldoctor" name="versions.regression">
      <system-out>pandas 1.5.0 writes single cells with .at about nine times more slowly than 1.4.
Source: https://github.com/pandas-dev/pandas/issues/49729
Upgrade to 1.5.3 or newer.</system-out>
    </testcase>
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
      <skipped message="pandas: watch does not import it" />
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
