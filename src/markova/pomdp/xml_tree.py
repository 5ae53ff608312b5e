"""XML as a tree of elements that know their lines. Expat parses; a DOCTYPE, and so any entity, is refused."""

from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from markova.data.errors import InputError

DEEPEST = 200


@dataclass(slots=True)
class Element:
    """An element. Its tag and the names of its attributes are in lower case."""

    tag: str
    line: int
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        """Its own text, cut at white space."""
        return "".join(self.texts).split()

    def all(self, tag: str) -> list["Element"]:
        """Its children of one kind."""
        return [child for child in self.children if child.tag == tag.lower()]

    def one(self, *tags: str) -> "Element":
        """Its only child of any of these kinds."""
        found = [child for tag in tags for child in self.all(tag)]
        if len(found) != 1:
            self.refuse(f"Expected one <{'> or <'.join(tags)}> here, but found {len(found)}.")
        return found[0]

    def allow(self, *tags: str) -> None:
        """Refuse other children, since a misspelt one would be passed over in silence."""
        for child in self.children:
            if child.tag not in [tag.lower() for tag in tags]:
                child.refuse(f"Expected <{'> or <'.join(tags)}>, but found <{child.tag[:60]}>.")

    def attribute(self, name: str) -> str:
        """An attribute that it must have."""
        if name.lower() not in self.attributes:
            self.refuse(f"This element needs the attribute {name}.")
        return self.attributes[name.lower()].strip()

    def refuse(self, problem: str) -> NoReturn:
        """Blame its line."""
        raise LineError(self.line, problem)


class LineError(InputError):
    """Bad input at a line of a file, whose name the caller adds."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def parse(text: str) -> Element:
    """The root element."""
    parser, path = expat.ParserCreate(), [Element("", 1, {})]
    skipped = text[: len(text) - len(text.lstrip())].count("\n")  # XML forbids blank lines before its header

    def start(tag: str, attributes: dict[str, str]) -> None:
        named = {key.lower(): value for key, value in attributes.items()}
        element = Element(tag.lower(), parser.CurrentLineNumber + skipped, named)
        if len(path) > DEEPEST:
            element.refuse(f"Elements are nested over {DEEPEST} deep, which is the limit.")
        path[-1].children.append(element)
        path.append(element)

    def doctype(*_: object) -> None:
        raise LineError(parser.CurrentLineNumber + skipped, "A DOCTYPE and its entities are not allowed.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, doctype
    parser.EndElementHandler = lambda _: path.pop()
    parser.CharacterDataHandler = lambda words: path[-1].texts.append(words)
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        problem = f"The XML is not well formed: {expat.ErrorString(error.code)}."
        raise LineError(error.lineno + skipped, problem) from None
    return path[0].children[0]
