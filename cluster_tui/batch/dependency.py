"""What a job waits for, in Slurm's notation, of which the other schedulers take a part."""

import re
from collections.abc import Callable
from typing import NamedTuple

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.job_ids import Ref

COMMON_CONDITIONS = ("afterany", "afterok", "afternotok")
CONDITIONS = (*COMMON_CONDITIONS, "after", "aftercorr", "afterburstbuffer", "singleton")
NONE = "none"
"""This text takes away the dependency that a script or an earlier request has."""
_WORD = re.compile(r"(?:[^:,?\s\[]|\[[^\]]*\]?)+")


class Requirement(NamedTuple):
    condition: str
    job_id: str = ""
    """The id is empty for `singleton`."""
    delay: str = ""
    """The delay is a plus sign and a number of minutes."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.job_id)


class Dependency(NamedTuple):
    requirements: tuple[Requirement, ...] = ()
    any_of: bool = False
    """One requirement is enough."""

    @classmethod
    def of(cls, text: str) -> "Dependency":
        """Reads `812,813`, `afterok:812:813` or `after:812+10?singleton`. Raises InputError."""
        if text.lower() in ("", NONE):
            return cls()
        if "?" in text and "," in text:
            raise InputError("join the conditions with , for all or with ? for any, not with both")
        requirements, condition, lacks_a_job = [], CONDITIONS[0], True
        for word in _WORD.findall(text):
            if not word.isalpha():
                job_id, plus, minutes = word.partition("+")
                Ref.of(job_id)
                if condition == "singleton" or (plus and not minutes.isdecimal()):
                    raise InputError(f"{word} cannot follow {condition}")
                requirements.append(Requirement(condition, job_id, plus + minutes))
                lacks_a_job = False
            elif (condition := word.lower()) not in CONDITIONS:
                raise InputError(f"{word} is not a condition; {suggestion(word, CONDITIONS)}")
            elif condition == "singleton":
                requirements.append(Requirement(condition))
                lacks_a_job = False
            else:
                lacks_a_job = True
        if lacks_a_job:
            raise InputError(f"name a job, as in {condition}:812")
        return cls(tuple(requirements), "?" in text)

    @property
    def refs(self) -> list[Ref]:
        return [requirement.ref for requirement in self.requirements if requirement.job_id]

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(requirement.condition for requirement in self.requirements))

    def spelled(self, ids: Callable[[Requirement], list[str]] = lambda each: [each.job_id]) -> str:
        """Writes the dependency, with the `ids` that stand for the job of each requirement."""
        clauses: list[list[str]] = []
        for requirement in self.requirements:
            if not clauses or clauses[-1][0] != requirement.condition:
                clauses.append([requirement.condition])
            if requirement.job_id:
                clauses[-1] += (job_id + requirement.delay for job_id in ids(requirement))
        return ("?" if self.any_of else ",").join(":".join(clause) for clause in clauses)
