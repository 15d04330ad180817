<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="3.83" tests="73" failures="0" errors="0" skipped="36">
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
    <testcase classname="mldoctor" name="python.conflicts" />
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
    <testcase classname="mldoctor" name="threads.best-count" />
    <testcase classname="mldoctor" name="threads.openmp-runtimes" />
    <testcase classname="mldoctor" name="precision.advice">
      <skipped message="it needs NumPy or PyTorch, and --deep or --only precision" />
    </testcase>
    <testcase classname="mldoctor" name="timing.traps">
      <skipped message="it needs NumPy or a GPU, and --deep or --only timing" />
    </testcase>
    <testcase classname="mldoctor" name="python.mismatch">
      <system-out>In this shell, `python` and `pip` belong to another Python than the one examined.
python: /srv/env/bin/python
pip: /srv/env/bin/pip
Install packages with `/srv/old/bin/python -m pip`, so that they reach this Python.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="python.end-of-life" />
    <testcase classname="mldoctor" name="python.debug-build" />
    <testcase classname="mldoctor" name="python.unoptimised">
      <skipped message="a distribution's build does not record whether it was profiled" />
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
    <testcase classname="mldoctor" name="python.bytecode" />
    <testcase classname="mldoctor" name="python.start-up-hooks" />
    <testcase classname="mldoctor" name="storage.environment" />
    <testcase classname="mldoctor" name="storage.data">
      <skipped message="no --data folder was given" />
    </testcase>
    <testcase classname="mldoctor" name="threads.too-few" />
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
    <testcase classname="mldoctor" name="build.pandas-strings" />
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
