"""Check an arm's `latex` label.

A study's file may come from someone else, and TeX is a programming language that reads and writes files. So a label
may use only the commands listed here, which typeset and need no package, and only in ways that compile.
"""

import re

MOST_CHARACTERS = 200
EXAMPLE = r"latex: '$\tau = 0.05$'"


def _commands(names: str) -> set[str]:
    return {f"\\{name}" for name in names.split()}


MATHS_SYMBOLS = _commands(
    "alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega "
    "times cdot div pm mp circ ast star dagger ddagger oplus otimes odot cup cap setminus wedge vee "
    "le leq ge geq ne neq ll gg approx sim simeq equiv propto in notin subset subseteq mid parallel perp "
    "to gets rightarrow leftarrow leftrightarrow Rightarrow uparrow downarrow mapsto "
    "infty ell partial nabla emptyset prime top neg forall exists ldots cdots dots langle rangle lfloor rfloor lceil "
    "rceil sum prod log ln exp min max arg cos sin tanh dim { } | ; : !"
)
ACCENTS = _commands("hat bar tilde vec dot")
MATHS_ARGUMENTS = dict.fromkeys(ACCENTS | _commands("sqrt overline mathrm mathbf mathit mathsf mathtt mathcal"), 1)
MATHS_ARGUMENTS[r"\frac"] = 2
TEXT_STYLES = _commands("text textrm textbf textit textsc textsf texttt emph")
ANYWHERE = _commands("% & # _ $ , quad") | {"\\ ", "~"}
SCRIPTS = {"_": "subscript", "^": "superscript", "'": "superscript"}
TOKEN = re.compile(r"\\[A-Za-z]+|\\?.")


def checked_latex(label: str) -> str:
    """Return the label as it is to be typeset, or raise a `ValueError` that says what is wrong with it."""
    try:
        if not (label.strip() and len(label) <= MOST_CHARACTERS):
            raise ValueError(f"it needs 1 to {MOST_CHARACTERS} characters")
        if not label.isprintable():
            raise ValueError("it has a tab or a line break, which is what YAML makes of a backslash in double quotes")
        return _Reader(label).text(until="")
    except ValueError as error:
        raise ValueError(f"An arm's `latex` cannot be {label!r}: {error}. An example is {EXAMPLE}") from None


class _Reader:
    """Reads a label from left to right. Each method returns the LaTeX of the part that it has read."""

    def __init__(self, label: str) -> None:
        self.tokens = TOKEN.findall(label)

    def text(self, until: str) -> str:
        written = ""
        while (token := self._next(until)) != until:
            if token == "$":
                if not (maths := self.maths(until="$")):
                    raise ValueError("$$ starts a displayed formula, which a table cannot hold")
                written += f"${maths}$"
            elif token == "{":
                written += f"{{{self.text(until='}')}}}"
            elif token in TEXT_STYLES:
                written += self._styled(token)
            elif token in (*MATHS_SYMBOLS, *MATHS_ARGUMENTS, "_", "^"):
                raise ValueError(f"{token} belongs between two $ signs")
            else:
                written += _plain(token)
        return written

    def maths(self, until: str) -> str:
        written, scripts = "", set()  # of the symbol that was read last
        while (token := self._next(until)) != until:
            if token in SCRIPTS:
                if SCRIPTS[token] in scripts and not (token == "'" and written.endswith("'")):
                    raise ValueError(f"one symbol has a second {SCRIPTS[token]}")
                scripts.add(SCRIPTS[token])
                written += token if token == "'" else token + self._argument(token)
            else:
                scripts = scripts if token == " " else set()
                written += self._symbol(token)
        return written

    def _symbol(self, token: str) -> str:
        if token == "{":
            inner = self.maths(until="}")
            # TeX drops the braces around a lone accent, so its scripts would clash with those of the group.
            return f"{{{{}}{inner}}}" if inner.lstrip().startswith(tuple(ACCENTS)) else f"{{{inner}}}"
        if token in TEXT_STYLES:
            return self._styled(token)
        if token in MATHS_ARGUMENTS:
            return token + "".join(self._argument(token, braced=True) for _ in range(MATHS_ARGUMENTS[token]))
        if not token.isascii():
            raise ValueError(f"in maths, write {token} as a command")
        return token if token in MATHS_SYMBOLS else _plain(token)

    def _argument(self, of: str, braced: bool = False) -> str:
        if (token := self._next_after_spaces()) in ("", "$", "}", *SCRIPTS):
            raise ValueError(f"{of} lacks its argument")
        written = self._symbol(token)
        return written if token == "{" or (token.isalnum() and not braced) else f"{{{written}}}"

    def _styled(self, style: str) -> str:
        if self._next_after_spaces() != "{":
            raise ValueError(f"{style} needs its text in braces")
        command = r"\textrm" if style == r"\text" else style  # which would need amsmath
        return f"{command}{{{self.text(until='}')}}}"

    def _next(self, closing: str) -> str:
        if closing and not self.tokens:
            raise ValueError(f"a closing {closing} is missing")
        return self.tokens.pop(0) if self.tokens else ""

    def _next_after_spaces(self) -> str:
        while (token := self._next("")) == " ":
            pass
        return token


def _plain(token: str) -> str:
    if token in ("%", "&", "#"):
        raise ValueError(f"write \\{token} for {token}")
    if token in ("$", "}"):
        raise ValueError("its braces and $ signs do not pair up")
    if token.startswith("\\") and token not in ANYWHERE:
        raise ValueError(f"{token} is not allowed. A label may have Greek letters, common symbols and styles of text")
    return token
