"""Redaction of one text, and of a report's fields."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import mldoctor
from helpers import ROOT, every_form
from mldoctor import Finding, Remedy
from mldoctor.model.foreign import foreign, shortened
from mldoctor.model.report import CheckResult, Report
from mldoctor.redaction.redactor import Private, Redactor
from mldoctor.report.redact import redacted, redacted_as_far_as_known
from mldoctor.testing import make_facts

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
secrets = st.text(string.ascii_lowercase, min_size=6, max_size=10).map("zq{}".format)

IN_MESSAGES = [
    "/home/{0}/env",
    "/home/staff/{0}/env",
    "/home/staff/{0}",
    "file:%2Fhome%2F{0}%2Fenv",
    "C:\\Users\\{0} Smith\\env",
    "https://{0}:{0}/@corp.example/simple",
    "https://{0}.corp.example/x?key={0}",
    "https://hooks.corp.example/services/{0}",
    "conda.corp.example/t/{0}/channel",
    "bob:{0}@db",
    "hf_{0}{0}",
    "password={0}",
    "password: {0}",
    "secret_key='a {0}'",
    '{{"apiKey": "{0}"}}',
    "Protocol=https;AccountKey={0}==;Suffix=x",
    "Uid=sa;Pwd={{a {0}}};",
    "run --password {0} now",
    "celery --broker-pass {0}",
    "Authorization: Bearer {0}",
    "{0}@mail.example",
    "\\\\{0}\\share",
    "/scratch/{0}u/data",
    "/scratch%2F{0}u%2Fdata",
    "/tmp/pytest-of-{0}u/x",
    "cannot reach {0}h",
    "failed with {0}t",
    "failed with {0}v",
    "the server refused {0}p",
    "9{0}{0}{0}",
]


@pytest.mark.slow
@pytest.mark.parametrize("place", IN_MESSAGES)
@settings(seeded, max_examples=3)
@given(secrets, st.sampled_from(["", "'", " see ", "("]))
def test_a_secret_in_a_foreign_message_reaches_no_format(place, secret, around):
    text = around + place.format(secret) + around
    answer = {"note": text, text: [text], "api_key": secret, "nested": {"cmdline": [secret]}}
    gpu = {"build": "cuda", "visible": 1, "operation": text}
    facts = make_facts(
        probes={"plugin": {"values": answer, "gpu": gpu}},
        failures={"jax": {"title": "JAX", "kind": "import", "reason": foreign(text)}},
    )
    marked = f"It failed: {foreign(text)}."
    findings = (
        Finding("error", marked, (f"PyTorch: {text}",), Remedy(marked), id="built.in"),
        Finding("error", f"A plugin says {text}", id="a.plugin"),
    )
    checks = (CheckResult("built.in", "failed", marked), CheckResult("a.plugin", "skipped", text))
    report = Report("0", "default", facts, checks, findings, None, (marked,), plugins=("a.plugin",))
    variables = {
        "USER": f"{secret}u",
        "HOSTNAME": f"{secret}h",
        "SERVICE_TOKEN": f"{secret}t",
        "ANY_NAME": f"{secret}v",
        "DATABASE": f"postgres://me:{secret}p@db/x",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        assert secret in every_form(report)
        assert secret not in every_form(redacted(report))


@pytest.mark.slow
@seeded
@given(secrets, st.sampled_from(["OMP_", "MKL_", "NUMBA_", "OMP_NUM_THREADS", "JAX_DEBUG_"]))
def test_a_recorded_variable_shows_only_a_value_that_is_a_setting(secret, name):
    name += "LICENCE" if name.endswith("_") else ""
    shown = {"OMP_DYNAMIC": "TRUE", "KMP_BLOCKTIME": "200ms", "OPENBLAS_CORETYPE": "SkylakeX"}
    finding = Finding("note", f"{name}={secret} slows NumPy down.")
    facts = make_facts(variables={name: secret, **shown})
    clean = redacted(Report("0", "default", facts, (), (finding,)))
    assert secret not in every_form(clean)
    assert clean.facts.variables == {name: "<value>", **shown}


RELEASED = [
    replace(mldoctor.load(ROOT / f"tests/released/99155f2/reports/{name}.json"), redacted=False)
    for name in ("default-slow", "deep", "watch")
]


@pytest.mark.slow
@pytest.mark.parametrize("word", ["thread", "library", "matrix", "measure", "threads", "check"])
@pytest.mark.parametrize("variable", ["USER", "HOSTNAME", "API_TOKEN"])
def test_a_name_or_secret_that_is_one_of_our_words_goes_only_from_foreign_text(
    word, variable, monkeypatch
):
    monkeypatch.setenv(variable, word)
    for report in RELEASED:
        clean = redacted(report)
        assert (clean.findings, clean.checks) == (report.findings, report.checks)
    path = f"/scratch/{word}/env/bin/python"
    finding = Finding("note", f"The {word} of {path} says {foreign(f'no {word} here')}.")
    clean = redacted(Report("0", "quick", make_facts(python={"executable": path}), (), (finding,)))
    mark = {"USER": "<user>", "HOSTNAME": "<host>", "API_TOKEN": "<secret>"}[variable]
    in_path = word if mark == "<secret>" and len(word) < 6 else mark
    assert clean.findings[0].summary == (
        f"The {word} of /scratch/{in_path}/env/bin/python says “no {mark} here”."
    )


@pytest.mark.parametrize(
    ("user", "before", "after"),
    [
        ("root", "/var/root/env/bin: the root cause", "~/env/bin: the root cause"),
        (
            "test",
            "a test of /lib/test/x by test@box in /home/test",
            "a test of /lib/test/x by <user>@box in ~",
        ),
        (
            "max",
            "cpu.max in /scratch/max/env, at max speed",
            "cpu.max in /scratch/<user>/env, at max speed",
        ),
        ("torch", "/lib/site-packages/torch/x.py, torch.conv", None),
        ("quokka", "Quokka_env, not quokkas", "<user>_env, not quokkas"),
        ("x", "OpenBLAS 0.3.31.188.0, cuDNN 9.1.0.70, cublas==12.8.4.1, sm_86::f, 12:30:45", None),
        ("x", "10.1.2.3:80, [fe80::1], aa:bb:cc:00:11:22", "<address>:80, [<address>], <address>"),
        ("x", "/home/other is slow, see /tmp", "/home/<user> is slow, see /tmp"),
        ("x", "/home/other/miniconda3/envs/a", "/home/<user>/miniconda3/envs/a"),
        ("x", "GPU-5e1f0c2a-1111-2222", "GPU-<id>"),
        ("x", "https://github.com/a/b/issues/1 and /var/rootfs", None),
        ("x", "undefined symbol: _ZN3c104cuda9SetDeviceEi2abc, KeyError: 'a', monkey==1.0", None),
        ("x", "No module named 'torch' in /opt/env/lib, with 3.11.7", None),
        ("x", "no GPU on cluster-nine", "no GPU on ${SITE}"),
    ],
)
def test_nothing_else_is_damaged(user, before, after):
    variables = {"ENV": "/opt/env", "BACKEND": "torch", "PY": "3.11.7", "SITE": "cluster-nine"}
    private = Private(users={user}, homes={"/var/root", "/home/test"}, variables=variables)
    redactor = Redactor(private, versions=["9.1.0.70"], words=["torch"])
    assert redactor.message(before) == (after or before)


def test_foreign_text_cannot_end_its_own_marks_or_be_cut_inside_a_secret():
    redactor = Redactor(Private(variables={"A": "zqsecret"}))
    assert redactor.own(f"It said {foreign('a” zqsecret')}.") == 'It said “a" ${A}”.'
    assert shortened("it is zqsecret", 12) == "it is …"


def test_another_persons_unredacted_report_loses_their_name_and_is_not_called_redacted():
    python = {"executable": "/home/zqalice/env/bin/python", "prefix": "/scratch/zqalice/env"}
    theirs = Report("0", "quick", make_facts(python=python), (), ())
    shown = redacted_as_far_as_known(theirs)
    assert "zqalice" not in every_form(shown) and not shown.redacted


def test_a_short_secret_goes_from_a_message_as_a_whole_word():
    variables = {"DB_PASSWORD": "zq7", "DB": "db://me:zq8@x/y", "NO_TOKEN": "1", "MODE": "fast"}
    redactor = Redactor(Private(variables=variables, arguments=("--password", "zq9", "-n", "two")))
    said = redactor.message("zq7, 'zq8' and zq9 fail in zq7x at 1, fast, two")
    assert said == "<secret>, '<secret>' and <secret> fail in zq7x at 1, fast, two"
