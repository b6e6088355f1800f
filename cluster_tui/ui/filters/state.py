"""The filter, "only mine" and the command line's search, kept together as one query."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cluster_tui.model.filter import Filter, Term, parse_filter, user_term
from cluster_tui.model.pattern import PatternError
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection, select


@dataclass
class FilterState:
    base: Filter = field(default_factory=Filter)
    """From the command line."""
    search_words: str = ""
    mine: bool = False
    problem: str = ""
    """Why what is typed is not what is applied."""
    saved: Mapping[str, str] = field(default_factory=dict)
    _typed: tuple[Term, ...] = ()

    def retype(self, index: SearchIndex, user: str, text: str) -> Selection | None:
        """None if the text cannot be used; the last good filter then stays."""
        try:
            terms = parse_filter(text, self.saved)
            selection = select(index, self._filter(terms, user))
        except PatternError as error:
            self.problem = str(error)
            return None
        self._typed, self.problem = terms, ""
        return selection

    def apply(self, index: SearchIndex, user: str) -> Selection:
        while True:
            try:
                return select(index, self._filter(self._typed, user))
            except PatternError as error:  # it was quick until a new job name arrived
                self.problem = str(error)
                if self._typed:
                    self._typed = ()
                else:
                    self.base, self.search_words = Filter(partitions=self.base.partitions), ""

    def filter(self, user: str) -> Filter:
        return self._filter(self._typed, user)

    def drop_search(self) -> None:
        self.base, self.search_words = replace(self.base, terms=(), partitions=()), ""

    def _filter(self, typed: tuple[Term, ...], user: str) -> Filter:
        mine = (user_term(user),) if self.mine else ()
        return replace(self.base, terms=self.base.terms + typed + mine)
