"""Sentence templates as a minimal deterministic graph, in which a whole list is one arc."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from hassil import Intents
from hassil.expression import (
    Alternative,
    Expression,
    Group,
    ListReference,
    Permutation,
    RuleReference,
    TextChunk,
)
from hassil.intents import IntentData, RangeSlotList, SlotList, TextSlotList
from hassil.numbers import get_rbnf_engine
from hassil.util import check_excluded_context, check_required_context, remove_punctuation

from ehtnn.bundle.grammar import NONE, Intent, Output
from ehtnn.errors import UsageError, suggestion

MAX_LIST_VALUES = 20_000
MAX_STEPS = 3_000_000
_SKIPS = 2  # At each end of a sentence.


class Choice(NamedTuple):
    """One way along an arc: the text to pronounce, and what it gives."""

    spoken: str
    output: Output


@dataclass(frozen=True)
class WordGraph:
    """`arcs[node]` holds pairs of a symbol and a target. `symbols` has each one's choices."""

    arcs: list[tuple[tuple[int, int], ...]]
    finals: list[int]
    start: int
    symbols: list[list[Choice]]
    intents: list[Intent]
    notes: list[str]


class _Partial(NamedTuple):
    """A word that is not yet complete, since templates can branch within one: `light[s]`, `{level}[%]`."""

    before: str = ""
    listed: tuple[str, str | None] | None = None  # A list, and its slot.
    after: str = ""


_Frontier = dict[_Partial, int]


def too_large(limit: str) -> UsageError:
    return UsageError(
        f"The grammar is over the limit of {limit}. Use fewer templates, shorter lists, or permutations of "
        "fewer parts; a wide range can take a `step`."
    )


def word_graph(templates: Intents) -> WordGraph:
    """Raises `UsageError` for lists and rules that are missing, and past the size limits."""
    try:
        return _Builder(templates).build()
    except RecursionError as error:
        raise too_large("a few hundred words, or nested rules, in one sentence") from error


class _Builder:
    def __init__(self, templates: Intents) -> None:
        self._templates = templates
        self._arcs: list[list[tuple[int, int]]] = [
            []
        ]  # Not yet deterministic. Symbol -1 is the empty string.
        self._finals: dict[int, int] = {}
        self._symbols: list[list[Choice]] = []
        self._by_content: dict[str, int] = {}
        self._in_group: dict[_Partial, int | None] = {}
        self._group = IntentData([])
        self._rules_open: list[str] = []
        self._missing: dict[str, str] = {}
        self._left_out: dict[str, None] = {}
        self._shadowed: set[tuple[int, int]] = set()
        self._steps = 0

    def build(self) -> WordGraph:
        intents: list[Intent] = []
        for name, intent in self._templates.intents.items():
            for self._group in intent.data:
                self._in_group = {}
                meaning = Intent(name, self._group.slots)
                for sentence in self._group.sentences:
                    end = self._end_word(self._walk(sentence.expression, {_Partial(): 0}))
                    if end and meaning not in intents:
                        intents.append(meaning)
                    for node in end.values():
                        self._finals[self._link(node, NONE, self._node())] = intents.index(meaning)
        if self._missing:
            raise UsageError(
                f"The sentences use {', '.join(self._missing)}, which no file gives."
                f"{''.join(self._missing.values())} Home Assistant supplies its own lists and rules, but a "
                "model has only those in its files. Add them, here or in another --sentences file:\n"
                'lists:\n  name:\n    values: [desk lamp, front door]\nexpansion_rules:\n  the: "(the|my)"'
            )
        notes = [f"Sentences with {cause} are left out." for cause in self._left_out]
        arcs, finals, start = self._minimal()
        if not arcs[start]:
            raise UsageError(" ".join(["No sentence can be spoken.", *notes]))
        pairs = dict.fromkeys((intents[one][0], intents[other][0]) for one, other in sorted(self._shadowed))
        notes += [
            f"{one} and {other} share a sentence, which gives {one}." for one, other in pairs if one != other
        ]
        spoken = {name for name, _ in intents}
        notes += [
            f"The intent {name} has no sentences." for name in self._templates.intents if name not in spoken
        ]
        start = self._add_skip_words(arcs, finals, start)
        return WordGraph(arcs, finals, start, self._symbols, intents, notes)

    def _walk(self, expression: Expression, frontier: _Frontier) -> _Frontier:
        self._spend(len(frontier) + 1)
        match expression:
            case TextChunk(text=text):
                for index, piece in enumerate(text.split(" ")):
                    frontier = self._extend(self._end_word(frontier) if index else frontier, piece)
                return frontier
            case Alternative(items=items):
                return self._union(self._walk(item, frontier) for item in items)
            case Permutation(items=items):
                reached = {0: frontier}  # By the set of items that were said, whatever their order.
                for _ in items:
                    longer = defaultdict(list)
                    for said, before in reached.items():
                        for index, item in enumerate(items):
                            if not said >> index & 1:
                                longer[said | 1 << index].append(self._walk(item, before))
                    reached = {said: self._union(each) for said, each in longer.items()}
                return self._union(reached.values())
            case Group(items=items):
                for item in items:
                    frontier = self._walk(item, frontier)
                return frontier
            case RuleReference(rule_name=name):
                body = self._enter(name)
                frontier = self._walk(body, frontier)
                self._rules_open.pop()
                return frontier
        assert isinstance(expression, ListReference)
        listed = (expression.list_name, None if expression.is_capture else expression.slot_name)
        if not isinstance(self._list(expression.list_name), TextSlotList | RangeSlotList):
            return {}
        return self._union(
            {_Partial(partial.before, listed): node}
            for each in frontier.items()
            for partial, node in (self._end_word(dict([each])).items() if each[0].listed else [each])
        )

    def _extend(self, frontier: _Frontier, text: str) -> _Frontier:
        def extended(partial: _Partial, node: int) -> _Frontier:
            if not partial.listed:
                return {_Partial(partial.before + text): node}
            if text.startswith("-"):  # `{n}( |-)minute` would otherwise hold the list twice.
                return self._extend(self._end_word({partial: node}), text[1:])
            return {partial._replace(after=partial.after + text): node}

        return self._union(extended(*each) for each in frontier.items()) if text else frontier

    def _end_word(self, frontier: _Frontier) -> _Frontier:
        if list(frontier) in ([], [_Partial()]):
            return frontier
        ways = [
            (node, symbol)
            for partial, node in frontier.items()
            if (symbol := self._symbol(partial)) is not None
        ]
        end = self._node()
        for node, symbol in ways:
            self._link(node, symbol, end)
        return {_Partial(): end} if ways else {}

    def _union(self, frontiers: Iterable[_Frontier]) -> _Frontier:
        nodes = defaultdict(list)
        for frontier in frontiers:
            for partial, node in frontier.items():
                nodes[partial].append(node)
        merged = {partial: each[0] if len(each) == 1 else self._node() for partial, each in nodes.items()}
        for partial, each in nodes.items():
            for node in each if len(each) > 1 else []:
                self._link(node, NONE, merged[partial])
        return merged

    def _node(self) -> int:
        self._arcs.append([])
        return len(self._arcs) - 1

    def _link(self, node: int, symbol: int, target: int) -> int:
        self._arcs[node].append((symbol, target))
        return target

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise too_large(f"{MAX_STEPS:,} steps of expansion")

    def _enter(self, rule: str) -> Expression:
        if rule in self._rules_open:
            raise UsageError(f"The expansion rule <{rule}> contains itself. Write out its repeats.")
        self._rules_open.append(rule)
        found = self._group.expansion_rules.get(rule) or self._templates.expansion_rules.get(rule)
        if found is None:
            self._miss(
                f"the rule <{rule}>", rule, [*self._group.expansion_rules, *self._templates.expansion_rules]
            )
        return found.expression if found else TextChunk()

    def _list(self, name: str) -> SlotList | None:
        if bounds := ListReference(f"{name}:slot").get_inline_range():
            if bounds[0] > bounds[1] or not bounds[2]:
                raise UsageError(f"The range {{{name}}} is empty. Write it as {{low..high,step:slot}}.")
            return RangeSlotList(name, *bounds)
        found = self._group.slot_lists.get(name) or self._templates.slot_lists.get(name)
        if found is None:
            self._miss(f"the list {{{name}}}", name, [*self._group.slot_lists, *self._templates.slot_lists])
        elif not isinstance(found, TextSlotList | RangeSlotList):
            self._left_out[f"the wildcard {{{name}}}, which needs `values` in order to be recognised,"] = None
        elif isinstance(found, TextSlotList) and not found.values:
            self._left_out[f"the empty list {{{name}}}"] = None
        return found

    def _miss(self, description: str, name: str, given: list[str]) -> None:
        if description not in self._missing:
            self._missing[description] = f" {suggestion(name, given)}".rstrip()

    def _symbol(self, partial: _Partial) -> int | None:
        """-1 where there is nothing to say, and None where nothing can be said."""
        if partial not in self._in_group:
            if partial.listed:
                choices = list(islice(self._choices(partial), MAX_LIST_VALUES + 1))
                if len(choices) > MAX_LIST_VALUES:
                    raise too_large(f"{MAX_LIST_VALUES:,} values in the list {{{partial.listed[0]}}}")
                self._in_group[partial] = self._intern(choices) if choices else None
            else:
                text = remove_punctuation(partial.before) if partial.before.strip("-_/\"'*") else ""
                self._in_group[partial] = self._intern([Choice(text, Output(text))]) if text else NONE
        return self._in_group[partial]

    def _intern(self, choices: list[Choice]) -> int:
        self._spend(len(choices))
        symbol = self._by_content.setdefault(json.dumps(choices), len(self._symbols))
        if symbol == len(self._symbols):
            self._symbols.append(choices)
        return symbol

    def _choices(self, partial: _Partial) -> Iterator[Choice]:
        assert partial.listed
        (name, slot), before, after = partial.listed, partial.before, partial.after.rstrip(".,?!")
        listed = self._list(name)
        if isinstance(listed, RangeSlotList):
            for number in listed.get_numbers():
                digits, words = f"{before}{number}{after}", self._spell(number, listed)
                value = round(number * (listed.multiplier or 1), 9)
                # The text must match the template again in Home Assistant.
                text = words if listed.words and not before + after else digits
                spoken = digits if self._templates.language == "en" else f"{before} {words} {after}"
                yield Choice(spoken, Output(text, slot, int(value) if value % 1 == 0 else value))
        elif isinstance(listed, TextSlotList):
            required = {"domain": self._group.name_domains} if self._group.name_domains else {}
            required |= self._group.requires_context
            for each in listed.values:
                allowed = check_required_context(required, each.context, allow_missing_keys=True)
                if allowed and check_excluded_context(self._group.excludes_context, each.context):
                    for text in filter(
                        None, (" ".join(text.split()) for text in self._texts(each.text_in, name))
                    ):
                        output = Output(
                            before + text + after, slot, text if each.value_out is None else each.value_out
                        )
                        yield Choice(output.text, output)

    def _spell(self, number: float, listed: RangeSlotList) -> str:
        language = listed.words_language or self._templates.language
        try:
            return get_rbnf_engine(language).format_number(number).text.replace("-", " ").replace("\xad", "")
        except ValueError as error:
            raise UsageError(
                f"Cannot spell numbers in {language!r}. Give {{{listed.name}}} `values`."
            ) from error

    def _texts(self, expression: Expression, list_name: str) -> list[str]:
        """Every text of one value of a list."""
        match expression:
            case TextChunk(text=text):
                texts = [text]
            case Alternative(items=items):
                texts = [text for item in items for text in self._texts(item, list_name)]
            case Permutation(items=[_, _, *_]):
                orders = [Group([first, rest]) for first, rest in expression.iterate_permutations()]
                texts = self._texts(Alternative(list(orders)), list_name)
            case Group(items=items):
                texts = [""]
                for item in items:
                    ends = self._texts(item, list_name)
                    self._spend(len(texts) * len(ends))
                    texts = [text + end for text in texts for end in ends]
            case RuleReference(rule_name=name):
                texts = self._texts(self._enter(name), list_name)
                self._rules_open.pop()
            case _:
                raise UsageError(
                    f"A value of the list {{{list_name}}} uses a list. Move that into the sentence."
                )
        return texts

    def _minimal(self) -> tuple[list[tuple[tuple[int, int], ...]], list[int], int]:
        """Subset construction. The graph has no cycles, so equal nodes can be shared as they are finished."""
        shared: dict[tuple[int, tuple[tuple[int, int], ...]], int] = {}
        done: dict[frozenset[int], int | None] = {}

        def visit(seeds: frozenset[int]) -> int | None:
            if seeds not in done:
                closure, pending, onward = set(seeds), sorted(seeds), defaultdict(set)
                while pending:
                    for symbol, target in self._arcs[pending.pop()]:
                        if symbol != NONE:
                            onward[symbol].add(target)
                        elif target not in closure:
                            closure.add(target)
                            pending.append(target)
                self._spend(len(closure))
                # Of intents with the same words, the first is taken. Silence is no sentence.
                said = {self._finals[n] for n in closure if n in self._finals and 0 not in seeds}
                final, *others = sorted(said) or [NONE]
                self._shadowed.update((final, other) for other in others)
                ends = ((symbol, visit(frozenset(onward[symbol]))) for symbol in sorted(onward))
                arcs = tuple((symbol, end) for symbol, end in ends if end is not None)
                useful = arcs or final != NONE or 0 in seeds
                done[seeds] = shared.setdefault((final, arcs), len(shared)) if useful else None
            return done[seeds]

        start = visit(frozenset([0]))
        assert start is not None
        return [arcs for _, arcs in shared], [final for final, _ in shared], start

    def _add_skip_words(self, arcs: list[tuple[tuple[int, int], ...]], finals: list[int], start: int) -> int:
        texts = dict.fromkeys(filter(None, map(remove_punctuation, self._templates.skip_words)))
        if not texts:
            return start
        skip = self._intern([Choice(text, Output(text)) for text in texts])

        def chain(first: int, own: tuple[tuple[int, int], ...], final: int, length: int) -> int:
            for _ in range(length):
                arcs.append((*own, (skip, first)) if first != NONE else own)
                finals.append(final)
                first = len(arcs) - 1
            return first

        ends = [(node, final) for node, final in enumerate(finals) if final != NONE]
        tails = {final: chain(NONE, (), final, _SKIPS) for final in sorted({final for _, final in ends})}
        for node, final in ends:
            arcs[node] += ((skip, tails[final]),)
        return chain(start, arcs[start], NONE, _SKIPS)
