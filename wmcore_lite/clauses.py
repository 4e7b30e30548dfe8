"""The clauses of a ClassAd expression that must all hold."""

import re

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|=\?=|&&|\|\||[()\[\]{}?]')


def conjuncts(expression: str) -> list[str]:
    """Split at each outermost `&&`, through any parentheses that hold nothing looser."""
    text = expression.strip()
    depth, cuts, closed_early = 0, [], False
    for token in _TOKEN.finditer(text):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
            closed_early |= depth == 0 and token.end() < len(text)
        elif depth == 0 and token[0] in ("||", "?"):
            return [text]
        elif depth == 0 and token[0] == "&&":
            cuts.append(token.start())
    if cuts:
        bounds = zip([0, *(cut + 2 for cut in cuts)], [*cuts, len(text)], strict=True)
        return [clause for start, end in bounds for clause in conjuncts(text[start:end])]
    return conjuncts(text[1:-1]) if text.startswith("(") and not closed_early else [text]
