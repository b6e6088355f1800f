import random

import pytest

from cluster_tui.batch.defaults import default_name
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError
from cluster_tui.model.indexes import parse_indexes, progressions, spell_indexes
from cluster_tui.model.job_ids import Ref


def test_any_set_of_tasks_is_spelt_and_split_without_loss():
    generator = random.Random(5)
    for _ in range(300):
        tasks = tuple(sorted(generator.sample(range(40), generator.randint(1, 30))))
        assert parse_indexes(spell_indexes(tasks)) == tasks
        assert tuple(task for run in progressions(tasks) for task in run) == tasks


@pytest.mark.parametrize(
    ("text", "number", "tasks", "array"),
    [
        ("812", "812", (), False),
        ("812.head.example.org", "812", (), False),
        ("812_3", "812", (3,), True),
        ("812.3", "812", (3,), True),
        ("812[3].head", "812", (3,), True),
        ("812[].head", "812", (), True),
        ("812_[1,4-6%2]", "812", (1, 4, 5, 6), True),
        ("812.2-8:3", "812", (2, 5, 8), True),
    ],
)
def test_ids_in_every_spelling(text, number, tasks, array):
    assert Ref.of(text)[:3] == (number, tasks, array)


@pytest.mark.parametrize("text", ["", "-u", "812;id -a", "all", "8 12", "812_5-1", "٣"])
def test_what_is_no_id(text):
    with pytest.raises(InputError):
        Ref.of(text)


@pytest.mark.parametrize("field", sorted(set(JobRequest.model_fields) - {"command"}))
def test_only_the_command_takes_a_line_break(field):
    assert list(JobRequest.read({field: "1\n#SBATCH --x"})[1]) == [field]


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("walltime", 60, "write 60h, 60m or 60s"),
        ("memory", "4", "has no unit"),
        ("cores", "0", "from 1 on"),
        ("array", "1-999999999", "100,000 tasks at most"),
        ("array", "5-1", "names no task"),
        ("array", "1-5%0", "from 1 on"),
        ("dependency", "afteranny:1", "did you mean afterany"),
        ("dependency", "afterok", "name a job"),
        ("modules", "gcc; rm", "is not a name"),
        ("hosts", "cpu[1-", "bad host list"),
        ("output", "%q.out", "%q means nothing here"),
        ("mail", "a b@c", "not a mail address"),
        ("extra", "nice 5", "is not an option"),
        ("extra", "--comment='a", "no closing quotation"),
        ("command", "echo \x1b[1m", "cannot be shown"),
        ("gpu", 1, "did you mean gpus?"),
    ],
)
def test_a_bad_value_costs_only_its_field(field, value, words):
    request, problems = JobRequest.read({"name": "kept", field: value})
    assert words in problems[field]
    assert request.texts() == {"name": "kept"}


def test_python_values_become_what_could_be_typed():
    request = JobRequest(
        command=["fit", "left lung"], array=range(1, 4), modules=["a", "b/1"], scratch=True, cores=2
    )
    texts = request.texts()
    assert texts == {
        "command": "fit 'left lung'",
        "array": "1,2,3",
        "modules": "a b/1",
        "scratch": "yes",
        "cores": "2",
    }
    assert JobRequest.read(texts) == (request, {})


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"command": "A=1 python3 -u src/train.py --x"}, "train"),
        ({"command": "for n in 1 2; do :; done"}, "job"),
        ({"command": "g16", "input": "in/2 wä%a.com"}, "w"),
        ({"script": "/a/run me.sh"}, "run_me"),
    ],
)
def test_the_default_name_suits_every_scheduler(fields, name):
    assert default_name(JobRequest(**fields)) == name
