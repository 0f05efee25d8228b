"""The words of the demo's English. In each list, earlier words are more frequent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Topic:
    """A document keeps to one topic, which is what tells a next sentence from a random one."""

    name: str
    actors: tuple[str, ...]
    things: tuple[str, ...]
    adjectives: tuple[str, ...]
    intransitive: tuple[str, ...]
    transitive: tuple[str, ...]
    place: tuple[str, ...]


def _topic(name: str, *lists: str) -> Topic:
    return Topic(name, *(tuple(words.split()) for words in lists))


# "duck", "watch", "coach" and "play" are both nouns and verbs, so a word's form does not settle its part of speech.
TOPICS = (
    _topic("home", "cat dog girl boy", "key cabinet table watch", "old warm clean", "sleep sit", "wash", "Oakfield"),
    _topic("river", "duck bat crane frog", "bank stone tree", "muddy wild wet", "swim hide", "chase", "Lake Alder"),
    _topic("town", "banker doctor clerk", "bank letter crane play", "rich busy new", "work wait", "need", "Port Hill"),
    _topic("sport", "player coach runner", "bat ball net", "fast heavy red", "play duck", "watch coach", "Milton"),
)
TWO_SENSES = ("bank", "bat", "crane")  # each belongs to two topics
ANIMALS = ("cat", "dog", "duck", "bat", "crane", "frog")
GENDERS = {"girl": "Fem", "banker": "Fem", "doctor": "Fem", "runner": "Fem"}  # other people are "Masc"

COMMON_VERBS = ("see", "like", "have")
COMMON_ADJECTIVES = ("small", "big")
ADVERBS = ("here", "today", "again")
PREPOSITIONS = ("near", "behind", "by")
DETERMINERS = {"Sing": ("a", "this", "that", "every"), "Plur": ("these", "those", "some", "many")}
FIRST_NAMES = {"Fem": ("Mary", "Anna", "Lucy", "Sara"), "Masc": ("John", "Peter", "Tom", "Omar")}
SURNAMES = ("Hill", "Smith", "Milton")  # two of them also name places
PRONOUNS = {  # subject, object, possessive, reflexive
    "Fem": ("she", "her", "her", "herself"),
    "Masc": ("he", "him", "his", "himself"),
    "Neut": ("it", "it", "its", "itself"),
    "Plur": ("they", "them", "their", "themselves"),
}
IN_PIECES = {"oakfield": ("oak", "##field"), "milton": ("mil", "##ton"), "themselves": ("them", "##selves")}


def with_s(stem: str) -> str:
    """The plural of a noun, or the singular of a verb."""
    return "has" if stem == "have" else stem + ("es" if stem.endswith(("ch", "sh")) else "s")
