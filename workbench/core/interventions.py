"""The interventions that a provenance records, in the few plain words that fit under a figure."""

import re
from collections.abc import Mapping, Sequence

_MOST_NAMES = 6
_MOST_CLAUSES = 4
_LONGEST = 60  # characters of a description that is the user's own

_SITE = re.compile(r"layer\.(\d+|\*)(?:\.head\.(\d+|\*))?\.(\w+)")
_ENTRIES = re.compile(r"(.*) at (neuron|dimension)s ([\d,]+)")
_LAYER_PARTS = {"attn_out": "attention of layer", "mlp_out": "feed-forward of layer"}
# By the descriptions that hooks give themselves. {} stands for the parts that they act on.
_ACTIONS = {
    r"zero": "{} off",
    r"times (.*?)(?:\.0)?": r"{} times \1",
    r"mean over .*": "{} set to the mean",
    r"cut edges ([^,]*(?:,[^,]*){0,5})": r"edges \1 cut in {}",
    r"cut edges .*": "edges cut in {}",
    r"cut the (\w+) context of (\d+)": r"\1 context of token \2 cut in {}",
    r"cut the (\w+) context of (.*)": r"\1 context of \2 cut in {}",
    r"add a direction .*": "steered at {}",
    r"erase (.*) \(rank .*": r"\1 erased at {}",
    r"patch.* from .*": "{} patched",
    r"keep a circuit of (\d+) edges .*": r"only a circuit of \1 edges kept",
    r"a user function": "a custom hook at {}",
}


def in_words(interventions: Sequence[str]) -> str:
    """What `describe_hooks` gave, as in "heads 1-1, 2-2 off; upos erased at layer 3"."""
    clauses: dict[tuple[str, str], list[str]] = {}
    for intervention in interventions:
        site, _, description = intervention.partition(": ")
        noun, names = _parts(site)
        if entries := _ENTRIES.fullmatch(description):
            layer = found[1] if (found := _SITE.fullmatch(site)) else "*"
            description, noun = entries[1], entries[2]
            names = [number if layer == "*" else f"{layer}:{number}" for number in entries[3].split(",")]
        clauses.setdefault((_action(description), noun), []).extend(names)
    for action, _ in list(clauses):  # both halves of a layer are the layer
        halves = [clauses.get((action, noun), []) for noun in _LAYER_PARTS.values()]
        for layer in [layer for layer in halves[0] if layer in halves[1]]:
            clauses.setdefault((action, "layer"), []).append(layer)
            for half in halves:
                half.remove(layer)
    said = [action.replace("{}", _listed(noun, names)) for (action, noun), names in clauses.items() if names]
    more = len(said) - _MOST_CLAUSES
    return "; ".join(said[:_MOST_CLAUSES]) + f"; and {more} more" * (more > 0)


def sentences(interventions: Mapping[str, Sequence[str]]) -> list[str]:
    """One for each side of a figure that has any. The side "" is the whole figure."""
    said = {side: words for side, own in interventions.items() if (words := in_words(own))}
    return [f"{side}: {words}." if side else f"{words[0].upper()}{words[1:]}." for side, words in said.items()]


def by_side(interventions: Mapping[str, Sequence[str]]) -> Mapping[str, Sequence[str]]:
    """Sides that were all treated alike need no names."""
    distinct = {tuple(own) for own in interventions.values()}
    return {"": distinct.pop()} if len(distinct) == 1 else interventions


def _action(description: str) -> str:
    for pattern, action in _ACTIONS.items():
        if found := re.fullmatch(pattern, description, re.DOTALL):
            return found.expand(action)
    return f"a hook ({description[:_LONGEST]}{'…' * (len(description) > _LONGEST)}) at {{}}"


def _parts(site: str) -> tuple[str, list[str]]:
    if not (found := _SITE.fullmatch(site)):
        return ("layer", ["0"]) if site == "embed.out" else ("", [site])
    layer, head, part = found.groups()
    if part in ("z", "scores"):
        return "head", [f"{layer}-{head or '*'}"]
    if part in _LAYER_PARTS:
        return _LAYER_PARTS[part], [layer]
    return ("layer", [layer]) if part == "out" else ("", [site])


def _listed(noun: str, names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    if noun and names in (["*"], ["*-*"]):
        return noun.replace("layer", "every layer") if noun != "head" else "all heads"
    if noun:
        names.sort(key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
    several = len(names) > 1 or "*" in names[0]
    shown = names if len(names) <= _MOST_NAMES else names[: _MOST_NAMES - 2]
    more = f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))
    return f"{noun}{'s' * several} " * bool(noun) + ", ".join(shown) + more
