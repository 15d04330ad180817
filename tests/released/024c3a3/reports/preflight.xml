<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="mldoctor" time="0.12" tests="79" failures="2" errors="0" skipped="59">
    <testcase classname="mldoctor" name="require.memory&gt;=200MB" />
    <testcase classname="mldoctor" name="require.python&gt;=3.9" />
    <testcase classname="mldoctor" name="require.numpy&gt;=1.20" />
    <testcase classname="mldoctor" name="require.pandas&gt;=1.5.3">
      <failure message="pandas&gt;=1.5.3 is required, but mldoctor found pandas 1.5.0." type="error">pandas&gt;=1.5.3 is required, but mldoctor found pandas 1.5.0.
Install it:
/srv/new/bin/python -m ensurepip
/srv/new/bin/python -m pip install 'pandas&gt;=1.5.3'</failure>
    </testcase>
    <testcase classname="mldoctor" name="require.matplotlib&gt;=3">
      <failure message="matplotlib&gt;=3 is required, but mldoctor found no matplotlib." type="error">matplotlib&gt;=3 is required, but mldoctor found no matplotlib.
Install it:
/srv/new/bin/python -m ensurepip
/srv/new/bin/python -m pip install 'matplotlib&gt;=3'</failure>
    </testcase>
    <testcase classname="mldoctor" name="require.python-dateutil" />
    <testcase classname="mldoctor" name="gpu.other">
      <skipped message="no framework is built for ROCm, MPS, XPU or DirectML" />
    </testcase>
    <testcase classname="mldoctor" name="gpu.qualcomm">
      <skipped message="there is no Qualcomm SDK or provider" />
    </testcase>
    <testcase classname="mldoctor" name="blas.unoptimised">
      <skipped message="NumPy: preflight does not import it" />
    </testcase>
    <testcase classname="mldoctor" name="blas.forced-kernel">
      <skipped message="NumPy: preflight does not import it" />
    </testcase>
    <testcase classname="mldoctor" name="blas.old-kernel">
      <skipped message="NumPy: preflight does not import it" />
    </testcase>
    <testcase classname="mldoctor" name="blas.mkl-on-amd">
      <skipped message="NumPy: preflight does not import it" />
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
    <testcase classname="mldoctor" name="gpu.shared">
      <skipped message="no NVIDIA GPU is visible" />
    </testcase>
    <testcase classname="mldoctor" name="python.broken-import">
      <skipped message="not examined: NumPy, pandas" />
    </testcase>
    <testcase classname="mldoctor" name="python.conflicts">
      <skipped message="not examined: NumPy, pandas" />
    </testcase>
    <testcase classname="mldoctor" name="python.shadowed" />
    <testcase classname="mldoctor" name="live.threads">
      <skipped message="only mldoctor.diagnose() sees a running program" />
    </testcase>
    <testcase classname="mldoctor" name="live.settings">
      <skipped message="only mldoctor.diagnose() sees a running program" />
    </testcase>
    <testcase classname="mldoctor" name="machine.busy">
      <skipped message="not gathered" />
    </testcase>
    <testcase classname="mldoctor" name="machine.steal">
      <skipped message="not gathered" />
    </testcase>
    <testcase classname="mldoctor" name="machine.memory-pressure">
      <skipped message="not gathered" />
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
    <testcase classname="mldoctor" name="threads.affinity">
      <skipped message="not examined: NumPy" />
    </testcase>
    <testcase classname="mldoctor" name="threads.binding">
      <skipped message="not examined: NumPy, pandas" />
    </testcase>
    <testcase classname="mldoctor" name="threads.processes">
      <skipped message="no launcher says that it runs several processes here" />
    </testcase>
    <testcase classname="mldoctor" name="threads.best-count">
      <skipped message="no framework with a thread pool was examined" />
    </testcase>
    <testcase classname="mldoctor" name="threads.openmp-runtimes">
      <skipped message="not examined: NumPy, pandas" />
    </testcase>
    <testcase classname="mldoctor" name="precision.advice">
      <skipped message="preflight runs no trial" />
    </testcase>
    <testcase classname="mldoctor" name="timing.traps">
      <skipped message="preflight runs no trial" />
    </testcase>
    <testcase classname="mldoctor" name="python.mismatch">
      <system-out>In this shell, `python` and `pip` belong to another Python than the one examined.
python: /srv/env/bin/python
pip: /srv/env/bin/pip
Install packages with `/srv/new/bin/python -m pip`, so that they reach this Python.</system-out>
    </testcase>
    <testcase classname="mldoctor" name="python.end-of-life">
      <skipped message="ignored: the vendor supports it" />
    </testcase>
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
    <testcase classname="mldoctor" name="settings.allocator">
      <skipped message="not examined: NumPy" />
    </testcase>
    <testcase classname="mldoctor" name="settings.debugging" />
    <testcase classname="mldoctor" name="settings.protobuf">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="settings.gpu">
      <skipped message="nothing that reads these settings was examined" />
    </testcase>
    <testcase classname="mldoctor" name="speed.unknown-variable">
      <skipped message="preflight runs no trial" />
    </testcase>
    <testcase classname="mldoctor" name="speed.unexplained">
      <skipped message="preflight runs no trial" />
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
      <skipped message="pandas: preflight does not import it" />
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
