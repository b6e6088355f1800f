"""The filter, "only mine" and the command line's search, kept together as one query."""

from dataclasses import dataclass, field, replace

from cluster_tui.model.pattern import PatternError
from cluster_tui.model.query import Query, Term, parse_filter, user_term
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection, select


@dataclass
class Narrowing:
    base: Query = field(default_factory=Query)
    """From the command line."""
    search_words: str = ""
    mine: str | None = None
    problem: str = ""
    """Why what is typed is not what is applied."""
    _typed: tuple[Term, ...] = ()

    def retype(self, index: SearchIndex, text: str) -> Selection | None:
        """None if the text cannot be used; the last good filter then stays."""
        try:
            terms = parse_filter(text)
            selection = select(index, self._query(terms))
        except PatternError as error:
            self.problem = str(error)
            return None
        self._typed, self.problem = terms, ""
        return selection

    def apply(self, index: SearchIndex) -> Selection:
        while True:
            try:
                return select(index, self._query(self._typed))
            except PatternError as error:  # it was quick until a new job name arrived
                self.problem = str(error)
                if self._typed:
                    self._typed = ()
                else:
                    self.base, self.search_words = Query(partitions=self.base.partitions), ""

    def drop_search(self) -> None:
        self.base, self.search_words = replace(self.base, terms=(), partitions=()), ""

    def _query(self, typed: tuple[Term, ...]) -> Query:
        mine = () if self.mine is None else (user_term(self.mine),)
        return replace(self.base, terms=self.base.terms + typed + mine)
