"""The typed filter, "only mine" and the command line's search, kept together as one filter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cluster_tui.model.filter import BARE_FIELDS, Filter, FilterField, Term, parse_filter, user_term
from cluster_tui.model.pattern import PatternError
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection, select


@dataclass
class FilterState:
    base: Filter = field(default_factory=Filter)
    """The command line gave this search and these partitions."""
    search_words: str = ""
    saved: Mapping[str, str] = field(default_factory=dict)
    bare_fields: Sequence[FilterField] = BARE_FIELDS
    mine: bool = False
    text: str = ""
    problem: str = ""
    """This says why the typed text is not what is applied."""
    _typed: tuple[Term, ...] = ()
    _last_good: tuple[Term, ...] = ()

    def type(self, text: str) -> None:
        """Takes the text of the filter bar. If that cannot be used, the last good filter stays."""
        self.text = text
        try:
            self._typed, self.problem = parse_filter(text, self.saved, self.bare_fields), ""
        except PatternError as error:
            self.problem = str(error)

    def filter(self, user: str) -> Filter:
        mine = (user_term(user),) if self.mine else ()
        return replace(self.base, terms=self.base.terms + self._typed + mine)

    def apply(self, index: SearchIndex, user: str) -> Selection:
        """Selects what matches. A pattern that runs away is dropped, and `problem` says so."""
        while True:
            try:
                selection = select(index, self.filter(user))
            except PatternError as error:
                self.problem = str(error)
                self._drop_newest()
            else:
                self._last_good = self._typed
                return selection

    def drop_search(self) -> None:
        self.base, self.search_words = replace(self.base, terms=(), partitions=()), ""

    def _drop_newest(self) -> None:
        """Drops the newest part of the filter that remains.

        An older pattern can be at fault too: it may have been quick until a new job name arrived.
        """
        if self._typed != self._last_good:
            self._typed = self._last_good
        elif self._typed:
            self._typed = self._last_good = ()
        else:
            self.base, self.search_words = Filter(partitions=self.base.partitions), ""
