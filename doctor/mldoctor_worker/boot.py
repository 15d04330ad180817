"""The script that a worker starts with. Python 2 can parse it, and so can say that it is too old."""

import gc
import os
import sys

if sys.version_info < (3, 6):
    sys.exit("this is Python " + sys.version.split()[0] + ", and mldoctor examines 3.6 and newer")

here = os.path.dirname(os.path.abspath(__file__))
try:
    working = os.path.realpath(os.getcwd())
except OSError:
    working = ""
sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
# PYTHONPATH can name the working directory, whose json.py must not replace the real one.
last = {working}
if sys.argv[1:] == ["--own"]:  # this is not the examined Python, so all of PYTHONPATH goes last
    last.update(map(os.path.realpath, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))))
sys.path.sort(key=lambda entry: os.path.realpath(entry) in last)

package = type(sys)("mldoctor_worker")
package.__path__ = [here]
sys.modules[package.__name__] = package
collecting = gc.isenabled()
gc.disable()  # for a quicker start; benchmarks then get it as the user has it
serve = __import__("mldoctor_worker.serve", fromlist=["main"])
if collecting:
    gc.enable()
serve.main()
