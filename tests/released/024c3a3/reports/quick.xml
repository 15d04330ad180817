<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="0.40" tests="73" failures="0" errors="0" skipped="43">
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
    <testcase classname="mldoctor" name="gpu.shared">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="python.broken-import" />
    <testcase classname="mldoctor" name="python.conflicts">
      <skipped message="no installed framework states a requirement" />
    </testcase>
    <testcase classname="mldoctor" name="python.shadowed" />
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
    <testcase classname="mldoctor" name="threads.best-count">
      <skipped message="--quick does not measure" />
    </testcase>
    <testcase classname="mldoctor" name="threads.openmp-runtimes" />
    <testcase classname="mldoctor" name="precision.advice">
      <skipped message="--quick does not measure" />
    </testcase>
    <testcase classname="mldoctor" name="timing.traps">
      <skipped message="--quick does not measure" />
    </testcase>
    <testcase classname="mldoctor" name="python.mismatch" />
    <testcase classname="mldoctor" name="python.end-of-life">
      <skipped message="ignored: the vendor supports it" />
    </testcase>
    <testcase classname="mldoctor" name="python.debug-build" />
    <testcase classname="mldoctor" name="python.unoptimised">
      <skipped message="a distribution's build does not record whether it was profiled" />
    </testcase>
    <testcase classname="mldoctor" name="settings.instructions" />
    <testcase classname="mldoctor" name="settings.jit">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="settings.allocator">
      <system-out>PYTHONMALLOC=debug makes Python check every allocation.
Remove the variable.
unset PYTHONMALLOC</system-out>
    </testcase>
    <testcase classname="mldoctor" name="settings.debugging" />
    <testcase classname="mldoctor" name="settings.protobuf">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="settings.gpu">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="speed.unknown-variable">
      <skipped message="--quick does not measure" />
    </testcase>
    <testcase classname="mldoctor" name="speed.unexplained">
      <skipped message="--quick does not measure" />
    </testcase>
    <testcase classname="mldoctor" name="python.bytecode" />
    <testcase classname="mldoctor" name="python.start-up-hooks" />
    <testcase classname="mldoctor" name="storage.environment">
      <skipped message="--quick does not measure" />
    </testcase>
    <testcase classname="mldoctor" name="storage.data">
      <skipped message="no --data folder was given" />
    </testcase>
    <testcase classname="mldoctor" name="threads.too-few">
      <system-out>OMP_NUM_THREADS=1 limits NumPy to 1 thread, and 2 cores are usable.
Let each library use every core.
unset OMP_NUM_THREADS</system-out>
    </testcase>
    <testcase classname="mldoctor" name="threads.too-many" />
    <testcase classname="mldoctor" name="threads.over-quota" />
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
      <skipped message="PyYAML: 6.0.5 was not imported, as its metadata shows no problem (--deep imports it)" />
    </testcase>
    <testcase classname="mldoctor" name="threads.tokenizers">
      <skipped message="tokenizers is not installed" />
    </testcase>
  </testsuite>
</testsuites>
