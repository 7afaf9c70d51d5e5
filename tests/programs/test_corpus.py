"""Whole programs print what they print when nvcc builds them for a GPU."""

import pytest

from tests.programs.transcripts import CORPUS, differences, examples, masked

TIME_LIMIT = 300  # seconds, so that a hang fails
EXAMPLES = examples()
CORRECT = [example for example in EXAMPLES if not example.name.startswith("misuse_")]


def each(chosen):
    """A program's tests go to one worker, so that all but the first find it in the cache."""
    return pytest.mark.parametrize(
        "example",
        [pytest.param(x, id=x.name, marks=pytest.mark.xdist_group(x.name)) for x in chosen],
    )


def assert_matches(transcript, example):
    found = differences(transcript, example.expected.read_text(encoding="utf-8"))
    assert not found, "\n".join(found)


@each(EXAMPLES)
def test_prints_what_nvcc_gives(device, example):
    def run(arguments, folder):
        result = example.program().run(
            *arguments, input=example.input, cwd=folder, timeout=TIME_LIMIT
        )
        return result.stdout, result.status

    assert_matches(example.transcript(run), example)


@each(CORRECT)
def test_check_finds_nothing_in_a_correct_program(example):
    def check(arguments, folder):
        result = example.program().check(
            *arguments, input=example.input, cwd=folder, timeout=TIME_LIMIT
        )
        assert not result.problems, result
        return result.stdout, result.status

    assert_matches(example.transcript(check), example)


def test_every_transcript_has_its_program():
    assert set(CORPUS.glob("*.expected")) == {example.expected for example in EXAMPLES}


def test_only_times_and_device_properties_are_masked():
    output = "took 1.5 ms\nGPU name: H100\n3 items\nsum: 2.5\nGPU and CPU agree\n"
    assert masked(output) == "took * ms\nGPU name: *\n3 items\nsum: 2.5\nGPU and CPU agree\n"


@pytest.mark.parametrize(
    ("actual", "expected"),
    [("9206.31", "9206.29"), ("x = 0.0157", "x = 0.0156"), ("-0.000", "0.000"), ("8.49999", "8.5")],
)
def test_rounding_is_no_difference(actual, expected):
    assert differences(actual, expected) == []


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ("2088961", "2088960"),
        ("0.3", "0.2"),
        ("0.0158", "0.0156"),
        ("1.2e-04", "1.2e-05"),
        ("-1.50", "1.50"),
        ("nan", "1.50"),
        ("1 2", "1 2 3"),
        ("a", "a\nb"),
        ("a\nb", "a"),
    ],
)
def test_anything_else_is_a_difference(actual, expected):
    assert len(differences(actual, expected)) == 1
