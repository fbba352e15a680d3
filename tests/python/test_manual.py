"""The example, the Python code of the manual and the README, and that the package keeps up with the headers."""

import re
import sys

import pytest
from support import ROOT, output_of, run_python

import fabrt


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_code_of_a_page_runs_as_one_program(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert blocks
    run_python(*blocks, cwd=tmp_path)


def test_no_other_page_has_python_code():
    assert [page.name for page in ROOT.glob("docs/*.md") if "```python" in page.read_text("utf-8")] == ["python.md"]


def test_the_manual_names_the_python_form_of_every_function():
    headers = "".join(header.read_text() for header in ROOT.glob("include/fabrt/*.h"))
    functions = set(re.findall(r"^FABRT_API .*?\b(fabrt_\w+)\(", headers, re.M))
    assert functions - set(re.findall(r"\w+", (ROOT / "docs/python.md").read_text("utf-8"))) == set()


@pytest.mark.parametrize(
    ("header", "prefix", "kinds", "left_out"),
    [
        ("runtime.h", "EVENT", fabrt.EventKind, {"ERROR"}),  # Each operation has its own result.
        ("info.h", "FOUND", fabrt.FindingKind, set()),
        ("topology.h", "DEVICE", fabrt.DeviceKind, set()),
        ("rma.h", "ATOMIC", fabrt.Atomic, set()),
    ],
)
def test_an_enum_has_the_constants_of_its_header(header, prefix, kinds, left_out):
    constants = re.findall(
        rf"^\tFABRT_{prefix}_(\w+)(?: = (\d+))?,", (ROOT / "include/fabrt" / header).read_text(), re.M
    )
    numbered = enumerate((name.replace("CSWAP", "COMPARE_SWAP") for name, _ in constants), int(constants[0][1] or 0))
    assert {kind.name: kind.value for kind in kinds} == {
        name: number for number, name in numbered if name not in left_out
    }


@pytest.mark.parametrize(("prefills", "decodes"), [(1, 2), (2, 1)])
def test_the_example_moves_one_request_and_aborts_another(prefills, decodes):
    sizes = [f"--prefill-tp={prefills}", f"--decode-tp={decodes}"]
    output = output_of([sys.executable, ROOT / "examples/python/run.py", *sizes])
    assert len(re.findall(r"decode \d: request 17 has arrived: .* of 32 layers", output)) == decodes
    assert len(re.findall(r"decode \d: request 18 is aborted", output)) == decodes
    for ending in ("17 is read", "18 is aborted"):
        assert len(re.findall(rf"prefill \d: request {ending}; its blocks are free", output)) == prefills
