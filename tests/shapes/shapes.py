"""Seeded CUDA programs whose races and divergent barriers have no gap for a barrier.

Each thread writes only its own slot, so every program can be mended. Expressions mean the same in C and in Python,
and `Program.expected` runs them in lockstep: the result that a patch has to give, worked out without cufix.
"""
import random
from dataclasses import dataclass, field

THREADS = 64
LIMIT = 45
INPUT = [(index * 7919 + 13) % 1009 for index in range(THREADS)]


@dataclass
class Statement:
    kind: str  # assign, declare, barrier, if, for, return, continue or break
    parts: tuple = ()
    body: list = field(default_factory=list)
    otherwise: list = field(default_factory=list)


class Program:
    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.names = 0
        self.body = self.block(self.random.randint(1, 3), ["t", "acc"], in_loop=False, may_wait=True)

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def neighbour(self) -> str:
        index = [f"(t + {self.random.choice([1, 7, 33])}) % {THREADS}", f"{THREADS - 1} - t", "t ^ 1", "t >> 1"]
        return f"s[{self.random.choice(index)}]"

    def condition(self, scope: list) -> str:
        simple = ["t < n", "t >= 9", "t < 32", "t % 3 != 0", "acc % 4 != 1", "s[t] % 5 != 0", "n > 3"]
        return self.random.choice([*simple, f"({self.random.choice(scope)} + t) % 4 != 0"])

    def block(self, depth: int, scope: list, in_loop: bool, may_wait: bool) -> list:
        scope = list(scope)
        count = self.random.randint(1, 3)
        return [self.statement(depth if at == count // 2 else 0, scope, in_loop, may_wait) for at in range(count)]

    def statement(self, depth: int, scope: list, in_loop: bool, may_wait: bool) -> Statement:
        pick = self.random.choice
        kind = pick(["if", "if", "else", "for", "for"] if depth else ["update"] * 3 + ["read", "local", "wait", "jump"])
        if kind == "if":
            return Statement("if", (self.condition(scope),), self.block(depth - 1, scope, in_loop, may_wait))
        if kind == "else":
            # Barriers in both arms would merge, which plain lockstep does not model.
            return Statement("if", (self.condition(scope),), *(self.block(depth - 1, scope, in_loop, False) for _ in "ab"))
        if kind == "for":
            counter = self.name("i")
            start, bound, stride = pick([("0", "3", 1), ("t", "n + 64", THREADS), ("0", "t % 3", 1)])
            body = self.block(depth - 1, scope + [counter], True, may_wait)
            return Statement("for", (counter, start, bound, stride), body)
        if kind == "local":
            declaration = Statement("declare", (self.name("v"), pick([self.neighbour(), f"{pick(scope)} + 3"])))
            scope.append(declaration.parts[0])
            return declaration
        if kind == "wait" and may_wait:
            return Statement("barrier")
        if kind == "jump":
            jump = Statement(pick(["continue", "break"]) if in_loop else "return")
            return Statement("if", (pick(["t >= n", "acc % 7 == 2", "t % 5 == 1"]),), [jump])
        if kind == "read":
            return Statement("assign", ("acc", "=", f"(acc + {self.neighbour()}) % 1009"))
        mixed = f"({self.neighbour()} * 3 + {pick(scope)}) % 1009"
        return Statement("assign", ("s[t]", *pick([("=", mixed), ("^=", self.neighbour()), ("=", f"{pick(scope)} + 1")])))

    def source(self) -> str:
        return SOURCE.format(threads=THREADS, limit=LIMIT, body="\n".join(lines(self.body, "  ")))

    def expected(self) -> str:
        shared, out = list(INPUT), [0] * THREADS
        threads = [{"t": t, "n": LIMIT, "acc": INPUT[t], "s": shared} for t in range(THREADS)]
        for thread in run(self.body, threads)["next"]:
            out[thread["t"]] = thread["acc"] + shared[thread["t"]]
        digest = 0
        for value in out:
            digest = (digest * 31 + value) % 2**32
        return f"{digest:08x}"


def lines(block: list, indent: str) -> list:
    text = []
    for statement in block:
        kind, parts = statement.kind, statement.parts
        inner = lines(statement.body, indent + "  ")
        if kind == "if" and not statement.otherwise and len(inner) == 1 and statement.body[0].kind != "declare":
            text.append(f"{indent}if ({parts[0]}) {inner[0].strip()}")
        elif kind == "if":
            otherwise = [f"{indent}}} else {{", *lines(statement.otherwise, indent + "  ")] if statement.otherwise else []
            text += [f"{indent}if ({parts[0]}) {{", *inner, *otherwise, indent + "}"]
        elif kind == "for":
            text += [indent + "for (int {0} = {1}; {0} < {2}; {0} += {3}) {{".format(*parts), *inner, indent + "}"]
        else:
            form = {"assign": "{} {} {}", "declare": "int {} = {}", "barrier": "__syncthreads()"}.get(kind, kind)
            text.append(f"{indent}{form.format(*parts)};")
    return text


def run(block: list, threads: list) -> dict:
    """Runs the block for all `threads` at once, and sorts them by how they leave it."""
    left = {"next": threads, "return": [], "continue": [], "break": []}
    for statement in block:
        after = step(statement, left["next"])
        left = {way: after.get(way, []) + ([] if way == "next" else left[way]) for way in left}
    return left


def step(statement: Statement, threads: list) -> dict:
    kind, parts = statement.kind, statement.parts
    if kind in ("assign", "declare"):
        target, operator = parts[:2] if kind == "assign" else (parts[0], "=")
        for thread, value in [(thread, eval(parts[-1], thread)) for thread in threads]:
            exec(f"{target} {operator} {value}", thread)
    elif kind == "if":
        taken = [bool(eval(parts[0], thread)) for thread in threads]
        first = run(statement.body, [thread for thread, holds in zip(threads, taken) if holds])
        second = run(statement.otherwise, [thread for thread, holds in zip(threads, taken) if not holds])
        return {way: first[way] + second[way] for way in first}
    elif kind == "for":
        counter, start, bound, stride = parts
        left = {"next": [], "return": []}
        step(Statement("declare", (counter, start)), threads)
        while threads:
            left["next"] += [thread for thread in threads if thread[counter] >= eval(bound, thread)]
            after = run(statement.body, [thread for thread in threads if thread[counter] < eval(bound, thread)])
            left["next"] += after["break"]
            threads = after["next"] + after["continue"]
            step(Statement("assign", (counter, "+=", str(stride))), threads)
        return left
    elif kind != "barrier":
        return {kind: threads}
    return {"next": threads}


SOURCE = """#include <cstdio>

__global__ void shape(const int *in, int *out, int n) {{
  __shared__ int s[{threads}];
  int t = threadIdx.x, acc = in[t];
  s[t] = acc;
  __syncthreads();
{body}
  out[t] = acc + s[t];
}}

int main() {{
  int *in, *out;
  cudaMallocManaged(&in, {threads} * sizeof(int));
  cudaMallocManaged(&out, {threads} * sizeof(int));
  for (int i = 0; i < {threads}; ++i) in[i] = (i * 7919 + 13) % 1009, out[i] = 0;
  volatile int n = {limit};
  shape<<<1, {threads}>>>(in, out, n);
  cudaDeviceSynchronize();
  unsigned hash = 0;
  for (int i = 0; i < {threads}; ++i) hash = hash * 31 + out[i];
  printf("output %08x\\n", hash);
}}
"""
