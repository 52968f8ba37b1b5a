"""The C programs in tests/unit, which `make test-programs` builds."""
from support import BUILD, ROOT, cases, run


@cases(*sorted(path.stem for path in (ROOT / "tests/unit").glob("*.c")))
def test_program(name):
    run(BUILD / "unit" / name, cwd=ROOT / "tests/data", check=True)
