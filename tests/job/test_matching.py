"""Which rules a stack counts for. The libraries' frames are made up here."""

import textwrap

import pytest

from mldoctor.monitor.stacks.calls import is_overhead
from mldoctor.monitor.stacks.frames import Frame, matching
from mldoctor.monitor.stacks.sightings import sighting

SITE = "/env/lib/python3.11/site-packages"
IMPORTS = "import asyncio, sys, time, joblib, torch, numpy as np, pandas as pd\n"
CONCAT = "pandas/core/reshape/concat.py:concat"
READ_CSV = "pandas/io/parsers/readers.py:read_csv"
LOAD = "joblib/numpy_pickle.py:load"


def seen(tmp_path, source, *below, above=()):
    """The stack goes through the lines that end in `# 1`, `# 2`, ... and then into `below`."""
    lines = (IMPORTS + textwrap.dedent(source)).splitlines()
    (tmp_path / "job.py").write_text("\n".join(lines))
    marks = [(line.rpartition("# ")[2], n) for n, line in enumerate(lines, 1) if "# " in line]
    own = [Frame.of(mark[2:] or "f", f"{tmp_path}/job.py", n) for mark, n in sorted(marks)]

    def frames(labels):
        return [
            Frame.of(name, f"{SITE}/{file}", 1) for file, name in (x.split(":") for x in labels)
        ]

    return sighting((*frames(above), *own, *frames(below)), str(tmp_path))


def rules(*arguments, **more):
    return {name for name, _, _ in seen(*arguments, **more).rules}


def test_a_parser_given_to_apply_is_slow_for_each_value_and_not_for_each_column(tmp_path):
    parser = "pandas/core/tools/datetimes.py:to_datetime"
    by_value = "pandas/core/algorithms.py:map_array"
    by_column = "pandas/core/apply.py:apply_standard"
    source = "t.apply(pd.to_datetime)  # 1"
    assert "pandas.parse-in-apply" in rules(tmp_path, source, by_value, parser)
    assert "pandas.parse-in-apply" not in rules(tmp_path, source, by_column, parser)


def test_least_squares_is_noted_only_inside_a_linear_models_fit(tmp_path):
    fit, solver = "sklearn/linear_model/_base.py:fit", "scipy/linalg/_basic.py:lstsq"
    source = "m.fit(x, y)  # 1"
    assert "sklearn.least-squares" in rules(tmp_path, source, fit, solver)
    assert "sklearn.least-squares" not in rules(tmp_path, source, fit)
    assert "sklearn.least-squares" not in rules(tmp_path, source, solver)


@pytest.mark.parametrize(
    ("rule", "slow", "healthy", "below"),
    [
        (
            "numpy.grow-in-loop",
            "for r in rows:\n  a, b = np.append(a, r), np.append(b, r)  # 1",
            "for r in rows:\n  a, b = np.append(r, 0), np.append(r, 1)  # 1",
            [],
        ),
        (
            "numpy.element-loop",
            "t = np.ones(9)\ndef f():\n  v = t\n  for i in r:\n    s = v[i] * 2  # 1",
            "t = np.ones(9)\ndef g():\n  v = t\n"
            "def f():\n  v = t.tolist()\n  for i in r:\n    s = v[i] * 2  # 1",
            [],
        ),
        (
            "sklearn.row-by-row",
            "s = [f(m.predict([x])) for x in rows]  # 1",
            "s = [f(x) for x in m.predict(rows)]  # 1",
            ["sklearn/ensemble/_forest.py:predict"],
        ),
        (
            "pandas.column-by-column",
            "for name in names:\n  t[name] = 0  # 1",
            "for t in tables:\n  t['total'] = t.a + t.b  # 1",
            ["pandas/core/frame.py:__setitem__", "pandas/core/internals/managers.py:insert"],
        ),
        (
            "xgboost.configure-for-each-call",
            "for x in rows:\n  m.set_param({'nthread': 1})\n  m.predict(x)  # 1",
            "for x in rows:\n  if first:\n    m.set_param({'nthread': 1})\n  m.predict(x)  # 1",
            ["xgboost/core.py:predict"],
        ),
        (
            "xgboost.configure-for-each-call",
            "def f(x):\n  m.set_params(n_jobs=1)\n  m.predict(x)  # 2\nwhile 1:\n  f(g())  # 1",
            "for p in grid:\n  m.set_params(eta=p)\n  for x in rows:\n    m.predict(x)  # 1",
            ["xgboost/sklearn.py:predict"],
        ),
        (
            "jax.array-from-list",
            "import jax\nxs = [f(x) for x in r]\ny = jax.numpy.array(xs)  # 1",
            "import jax\nxs = np.ones(9)\ny = jax.numpy.array(xs)  # 1",
            ["jax/_src/numpy/lax_numpy.py:array", "jax/_src/dtypes.py:lattice_result_type"],
        ),
        (
            "jax.python-reduction",
            "low = min(x)  # 1",
            "low = np.min(x)  # 1",
            ["jax/_src/array.py:__iter__"],
        ),
        (
            "torch.python-reduction",
            "total = sum(x)  # 1",
            "first, second = x  # 1",
            ["torch/_tensor.py:__iter__"],
        ),
        (
            "pandas.grow-in-loop",
            "for r in rows:\n  self.t = pd.concat(\n    [self.t, r])  # 1",
            "for r in rows:\n  t = pd.concat(r)  # 1",
            [CONCAT],
        ),
        (
            "pandas.grow-in-loop",
            "def add(t, r):\n  t = pd.concat([t, r])  # 2\nwhile 1:\n  add(t, 1)  # 1",
            "def add(t, r):\n  t = pd.concat([t, r])  # 2\nadd(t, 1)  # 1",
            [CONCAT],
        ),
        (
            "pandas.read-in-loop",
            "for key in keys:\n  t = pd.read_csv(path).loc[key]  # 1",
            "for key in keys:\n  path = f'{key}.csv'\n  t = pd.read_csv(path)  # 1",
            [READ_CSV],
        ),
        (
            "python.load-in-loop",
            "def f(path, x):\n  joblib.load(path)  # 2\nfor x in xs:\n  f(P, x)  # 1",
            "def f(path, x):\n  joblib.load(path)  # 2\nfor p in ps:\n  f(p, X)  # 1",
            [LOAD],
        ),
        (
            "python.load-in-loop",
            "while 1:\n  m = joblib.load(P)  # 1",
            "while 1:\n  p = queue.get()\n  m = joblib.load(p)  # 1",
            [LOAD],
        ),
        (
            "numpy.element-loop",
            "a = np.ones(9)\ndef f(b):\n  for i in range(9):\n    b[i] = abs(b[i - 1])  # 2\nf(a)  # 1",
            "a = [1] * 9\ndef f(b):\n  for i in range(9):\n    b[i] = abs(b[i - 1])  # 2\nf(a)  # 1",
            [],
        ),
        (
            "numpy.element-loop",
            "a = np.ones(9)\nfor i in range(9):\n  s += a[i] * a[i]  # 1",
            "a = np.ones(9)\nfor i in range(9):\n  s += a[i] @ a[i]  # 1",
            [],
        ),
        (
            "numpy.element-loop",
            "a, b = np.ones(9), np.ones(9)\nfor i in r:\n  b[i] = float(a[i])  # 1",
            "a = np.ones(9)\nb = {}\nfor i in r:\n  b[i] = float(a[i])  # 1",
            [],
        ),
        (
            "numpy.element-loop",
            "a = np.ones(9)\nb = {i: a[i] * 2 for i in r}  # 1",
            "a = np.ones(9)\nb = {i: a[i] for i in r}  # 1",
            [],
        ),
        (
            "pandas.filter-in-loop",
            "for key in keys:\n  part = t[t['key'] == key]  # 1",
            "for t in tables:\n  part = t[t['key'] == key]  # 1",
            ["pandas/core/frame.py:__getitem__"],
        ),
        (
            "sklearn.row-by-row",
            "def f(x):\n  return m.predict([x])  # 2\nfor row in rows:\n  f(row)  # 1",
            "def f(x):\n  return m.predict([x])  # 2\nwhile 1:\n  f(queue.get())  # 1",
            ["sklearn/base.py:predict"],
        ),
        (
            "pandas.parse-each-value",
            "for text in texts:\n  pd.to_datetime(text)  # 1",
            "while 1:\n  pd.to_datetime(t['when'])  # 1",
            ["pandas/core/tools/datetimes.py:to_datetime"],
        ),
        (
            "python.same-result",
            "ids = [tok.get_vocab().get(w) for w in words]  # 1",
            "for w in words:\n  tok.add_tokens(w)\n  n = len(tok.get_vocab())  # 1",
            ["tokenizers/a.py:Tokenizer.get_vocab"],
        ),
        (
            "python.same-result",
            "for x in xs:\n  y = np.linalg.inv(a) @ x  # 1",
            "for x in xs:\n  a += 1\n  y = np.linalg.inv(a) @ x  # 1",
            ["numpy/linalg/_linalg.py:inv"],
        ),
        (
            "python.search-in-list",
            "known = text.split()\nkept = [w for w in words if w in known]  # 1",
            "known = text.split()\nknown = set(known)\nkept = [w for w in words if w in known]  # 1",
            [],
        ),
        (
            "numpy.copy-in-loop",
            "for x in xs:\n  b = a[:n].copy()  # 1",
            "b = a[:n].copy()  # 1",
            [],
        ),
        (
            "scipy.frozen-distribution",
            "for x in xs:\n  d = norm(x)  # 1",
            "d = norm(x)  # 1",
            ["scipy/stats/_distn_infrastructure.py:freeze"],
        ),
        (
            "torch.wait-for-gpu",
            "for x in xs:\n  total += loss.item()  # 1",
            "total = loss.item()  # 1",
            [],
        ),
        (
            "python.trace-function",
            "def hook(*a):\n  return hook  # 1 hook\nsys.settrace(hook)",
            "def hook(*a):\n  return hook  # 1 hook\nprint(hook)",
            [],
        ),
    ],
)
def test_a_rule_matches_the_slow_form_and_not_its_twin(rule, slow, healthy, below, tmp_path):
    (tmp_path / "twin").mkdir()
    assert rule in rules(tmp_path, slow, *below)
    assert rule not in rules(tmp_path / "twin", healthy, *below)


def test_a_servers_handler_counts_as_repeated_and_a_main_function_does_not(tmp_path):
    source = "def handle(request):\n  return joblib.load(PATH)  # 1"
    assert "python.load-in-loop" in rules(tmp_path, source, LOAD, above=["flask/app.py:dispatch"])
    assert "python.load-in-loop" not in rules(tmp_path, source, LOAD, above=["click/core.py:main"])


def test_a_rule_points_at_the_line_that_passed_the_function(tmp_path):
    source = "def f(row):\n  return row.a + 1  # 2\nt.apply(f, axis=1)  # 1"
    seen(tmp_path, source)
    file, apply = f"{tmp_path}/job.py", f"{SITE}/pandas/core/apply.py"
    stack = (
        Frame.of("<module>", file, 4),
        Frame.of("DataFrame.apply", f"{SITE}/pandas/core/frame.py", 1),
        Frame.of("FrameApply.apply_series_generator", apply, 1),
        Frame.of("f", file, 3),
    )
    found = sighting(stack, str(tmp_path))
    assert found.place == "job.py:3"
    assert ("pandas.apply-by-row", "job.py:4", "DataFrame.apply") in found.rules


@pytest.mark.parametrize(
    ("source", "below", "call"),
    [
        (
            "pd.concat([pd.DataFrame(r)])",
            ["pandas/core/frame.py:DataFrame.__init__"],
            "pandas.DataFrame",
        ),
        (
            "m.fit(x)",
            ["sklearn/base.py:_fit.<locals>.wrapper", "sklearn/svm/a.py:SVC.fit"],
            "SVC.fit",
        ),
        (
            "model(x)",
            ["torch/nn/m.py:Module._wrapped_call_impl", "torch/nn/l.py:Linear.forward"],
            "Linear.forward",
        ),
        ("y = np.exp(x)", [], "numpy.exp"),
        ("y = a @ b", [], "matrix multiplication"),
        ("y = a + b", [], ""),
    ],
)
def test_the_public_call_is_named_and_wrappers_are_not(source, below, call, tmp_path):
    assert seen(tmp_path, f"{source}  # 1", *below).call == call


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("def f(a, b):", True),
        ("if isinstance(a, list) and b is None:", True),
        ("return ufunc.reduce(a)", False),
        ("if (a < 0).any():", False),
        ("b = a[rows]", False),
        ("b = a * 2", False),
        ("return _pass_on(a, *args, **kwargs)\ndef _pass_on(): pass", True),
        ("return _pass_on(a**b, c *d)\ndef _pass_on(): pass", False),
        ("return _compiled(a, *args, **kwargs)", False),
    ],
)
def test_only_a_line_that_cannot_work_on_arrays_is_overhead(line, expected, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (file := tmp_path / "site-packages/a.py").write_text(line)
    assert is_overhead(Frame.of("f", str(file), 1)) is expected


def test_a_file_that_does_not_parse_still_gives_the_line(tmp_path):
    found = seen(tmp_path, "print 'x'  # 1", CONCAT)
    assert (found.place, found.call) == ("job.py:2", "pandas.concat")


@pytest.mark.parametrize(
    "pattern",
    [
        "torch/_?tensor",
        "torchs?/",
        "numpy/|torch/",
        "(?i)TORCH",
        "torch/(a|_t)",
        r"x\(|torch",
        "x[(]|t[)o]",
    ],
)
def test_the_shortcut_for_frame_patterns_loses_no_match(pattern):
    assert matching([pattern, "numpy/"], "/env/torch/_tensor.py:f") == [pattern]
