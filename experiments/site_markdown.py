"""What the site needs beyond Zensical's own: equations, doctests, and failure on a faulty docstring."""

import logging
import re

from latex2mathml.converter import convert
from markdown import Extension, Markdown
from markdown.inlinepatterns import InlineProcessor
from markdown.preprocessors import Preprocessor

EQUATION = r"(\$\$?)(?=\S|\n)([^$]+)\1"
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


class Equations(InlineProcessor):
    """LaTeX between dollars becomes MathML, which a browser shows without a script or a download."""

    def handleMatch(self, found: re.Match[str], data: str) -> tuple[str, int, int]:
        mathml = convert(found[2], display="block" if found[1] == "$$" else "inline")
        return self.md.htmlStash.store(mathml), *found.span()


class Doctests(Preprocessor):
    """A paragraph that starts with >>> is code, not a quotation."""

    def run(self, lines: list[str]) -> list[str]:
        return DOCTEST.sub(r"```pycon\n\g<0>\n```", "\n".join(lines)).split("\n")


class Strict(logging.Handler):
    """Zensical's --strict does not see the warnings of the docstring parser."""

    def emit(self, record: logging.LogRecord) -> None:
        raise ValueError(record.getMessage())


class SiteMarkdown(Extension):
    """The extension that zensical.toml names."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.inlinePatterns.register(Equations(EQUATION, md), "equations", 185)  # after code, before escapes
        md.preprocessors.register(Doctests(md), "doctests", 29)  # before fenced code


logging.getLogger().addHandler(Strict(logging.WARNING))
