"""The statements of a generated kernel, as CUDA text and as a run of all its threads in lockstep.

The run gives the result that a patch has to give, worked out without cufix.
"""
from dataclasses import dataclass, field
from typing import Any

Thread = dict[str, Any]
Exits = dict[str, list[Thread]]


@dataclass(frozen=True)
class Code:
    """An expression or a simple statement, in both languages."""

    cuda: str
    python: str

    @staticmethod
    def of(form: str, *parts: "Code") -> "Code":
        """From a form that both languages read alike."""
        return Code(form.format(*(part.cuda for part in parts)), form.format(*(part.python for part in parts)))


@dataclass
class Statement:
    # assign: target, operator, value. for: start, condition, update. if: condition.
    # simple and declare: the statement. destroy: the declaration, and what happens when its scope ends.
    # relay: an `if` whose second arm has to run first. text: lines that do nothing in this build.
    # barrier, return, continue and break have no parts.
    kind: str
    parts: tuple[Code, ...] = ()
    body: list["Statement"] = field(default_factory=list)
    otherwise: list["Statement"] = field(default_factory=list)


def lines(block: list[Statement], indent: str) -> list[str]:
    text = []
    for statement in block:
        kind, parts = statement.kind, [part.cuda for part in statement.parts]
        inner = lines(statement.body, indent + "  ")
        may_be_bare = len(inner) == 1 and statement.body[0].kind not in ("declare", "destroy")
        if kind == "if" and not statement.otherwise and may_be_bare:
            text.append(f"{indent}if ({parts[0]}) {inner[0].strip()}")
        elif kind in ("if", "relay"):
            otherwise = [f"{indent}}} else {{", *lines(statement.otherwise, indent + "  ")] if statement.otherwise else []
            text += [f"{indent}if ({parts[0]}) {{", *inner, *otherwise, indent + "}"]
        elif kind == "for":
            text += [f"{indent}for ({'; '.join(parts)}) {{", *inner, indent + "}"]
        elif kind == "text":
            text += [line if line.startswith("#") else indent + line for line in parts[0].split("\n")]
        elif kind == "assign":
            text.append(f"{indent}{' '.join(parts)};")
        else:
            text.append(f"{indent}{parts[0] if parts else '__syncthreads()' if kind == 'barrier' else kind};")
    return text


def run(block: list[Statement], threads: list[Thread]) -> Exits:
    """Runs the block for all `threads` at once, and sorts them by how they leave it."""
    left: Exits = {"next": threads, "return": [], "continue": [], "break": []}
    destructors = []
    for statement in block:
        if statement.kind == "destroy":
            destructors.append((statement.parts[1], left["next"]))
        after = step(statement, left["next"])
        left = {way: after.get(way, []) + ([] if way == "next" else left[way]) for way in left}
    for destructor, owners in reversed(destructors):
        execute(destructor, owners)
    return left


def execute(code: Code, threads: list[Thread]) -> None:
    for thread in threads:
        exec(code.python, thread)


def split(condition: Code, threads: list[Thread]) -> tuple[list[Thread], list[Thread]]:
    """The threads for which the condition holds, and the rest."""
    holds = [bool(eval(condition.python, thread)) for thread in threads]
    return tuple([thread for thread, own in zip(threads, holds) if own == wanted] for wanted in (True, False))


def step(statement: Statement, threads: list[Thread]) -> Exits:
    kind, parts = statement.kind, statement.parts
    if kind == "assign":
        target, operator, value = (part.python for part in parts)
        for thread, result in [(thread, eval(value, thread)) for thread in threads]:
            exec(f"{target} {operator} {result}", thread)
    elif kind in ("simple", "declare"):
        execute(parts[0], threads)
    elif kind in ("if", "relay"):
        arms = list(zip((statement.body, statement.otherwise), split(parts[0], threads)))
        first, second = (run(*arm) for arm in (arms if kind == "if" else reversed(arms)))
        return {way: first[way] + second[way] for way in first}
    elif kind == "for":
        left: Exits = {"next": [], "return": []}
        execute(parts[0], threads)
        while threads:
            going, done = split(parts[1], threads)
            after = run(statement.body, going)
            left["next"] += done + after["break"]
            threads = after["next"] + after["continue"]
            execute(parts[2], threads)
        return left
    elif kind in ("return", "continue", "break"):
        return {kind: threads}
    return {"next": threads}
