"""The script that a worker starts with. Python 2 can parse it, and so can say that it is too old."""

import gc
import os
import sys

if sys.version_info < (3, 6):
    sys.exit("this is Python " + sys.version.split()[0] + ", and mldoctor examines 3.6 and newer")

here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
package = type(sys)("mldoctor_worker")
package.__path__ = [here]
sys.modules[package.__name__] = package
scripts = __import__("mldoctor_worker.scripts", fromlist=["guard"])
if sys.flags.no_site:
    scripts.run_start_up_code()
is_examined = sys.argv[1:] != ["--own"]
if not is_examined:  # so all of PYTHONPATH goes last
    last = set(map(os.path.realpath, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))))
    sys.path.sort(key=lambda entry: os.path.realpath(entry) in last)
scripts.guard()
collecting = gc.isenabled()
gc.disable()  # for a quicker start; benchmarks then get it as the user has it
serve = __import__("mldoctor_worker.serve", fromlist=["main"])
if collecting:
    gc.enable()
# The worker needs only the most common modules. A program that lacks one fails in any folder.
for name, path in scripts.passed_over.items() if is_examined else ():
    if scripts.is_standard(name) and os.path.dirname(path) != scripts.WORKING:
        sys.exit(path + " hides the standard library's " + name + "; rename it")
serve.main()
