import os
import subprocess

from helpers import MLDOCTOR, run


def test_bash_completes_a_command_and_its_options():
    script = run("completion", "bash", keep=False).stdout

    def completed(*words):
        ask = (
            f"COMP_WORDS=(mldoctor {' '.join(words)}); COMP_CWORD={len(words)}; "
            '_shtab_mldoctor; echo "${COMPREPLY[@]}"'
        )
        done = subprocess.run(["bash"], input=f"{script}\n{ask}", capture_output=True, text=True)
        return done.stdout.split()

    assert completed("wat") == ["watch"]
    assert completed("tune", "--dow") == ["--download"]


def test_fish_completes_a_command(real):
    script = run("completion", "fish", keep=False).stdout
    asked = f"{script}\ncomplete --do-complete 'mldoctor pre'"
    done = subprocess.run(
        [real("shells") / "bin/fish"], input=asked, capture_output=True, text=True
    )
    assert done.stdout.split()[:1] == ["preflight"]


def test_zsh_gets_a_script_with_every_command():
    script = run("completion", "zsh", keep=False).stdout
    assert script.startswith("#compdef mldoctor") and "preflight" in script


def test_a_reader_that_has_gone_is_no_fault():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*MLDOCTOR, "completion", "bash"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
