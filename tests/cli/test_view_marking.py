from hypothesis import given
from hypothesis import strategies as st

from pramana_cli.views.comparison import sides_of
from pramana_cli.views.marking import marked
from pramana_replayer.compare.outcomes import Change, How


def test_only_the_words_that_differ_are_marked():
    sides = marked("We refund 20 euros by card today.", "We refund 2000 euros in cash today.")
    assert [text for text, differs in sides.old if differs] == ["20", "by card"]
    assert [text for text, differs in sides.new if differs] == ["2000", "in cash"]


@given(*[st.text("ab .\n", max_size=30)] * 2)
def test_the_pieces_make_the_texts_and_the_unmarked_ones_agree(old, new):
    sides = marked(old, new)
    assert ["".join(text for text, _ in side) for side in (sides.old, sides.new)] == [old, new]
    assert len({"".join(text for text, differs in side if not differs) for side in (sides.old, sides.new)}) == 1


def test_a_change_deep_in_a_long_text_stays_in_sight():
    filler = "and so on " * 20_000
    old = marked(f"{filler}yes {filler}", f"{filler}no {filler}").old
    assert ("yes", True) in old
    assert sum(len(text) for text, _ in old) < 2000


def test_a_number_and_its_text_differ():
    assert sides_of(Change(How.CHANGED, "refund", ".amount", 20, "20")).new == [('"', True), ("20", False), ('"', True)]
