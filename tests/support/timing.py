"""What the tests of --time share."""
from support import BENCHLINE, record, run, target


def calls(compiler="gcc", *flags):
    return target("timed/calls.c", "-O2", "-march=native", *flags, compiler=compiler)


def options(names):
    return [word for name in names for word in ("--time", name)]


def timed(names, *command, extra=(), benchline=BENCHLINE):
    """Records the command, and checks that it behaves as it does bare."""
    bare = run(*command)
    recorded = record(*options(names), *extra, *command, status=bare.returncode,
                      benchline=benchline)
    assert (recorded.out, recorded.err) == (bare.stdout, bare.stderr) and bare.stdout
    return recorded


def problems(recorded):
    return [each["text"] for each in recorded.facts["findings"] if each["code"] == "not_covered"]


def check_counts(expected, *command, benchline=BENCHLINE):
    recorded = timed(expected, *command, benchline=benchline)
    assert problems(recorded) == [], problems(recorded)
    functions = recorded.facts["functions"]
    assert {name: functions[name]["count"] for name in functions} == expected, functions
    return functions
