"""Seeded CUDA programs whose races and divergent barriers have no gap for a barrier.

Each thread writes only its own slot, so no program has a lost update. Each also holds one of `HAZARDS`: something that
makes the obvious restructuring change the result.
"""
import math
import random

from lockstep import Code, Statement, Thread, lines, run

THREADS = 64
LIMIT = 45
INPUT = [(index * 7919 + 13) % 1009 for index in range(THREADS)]
HAZARDS = ["none", "wide", "nan", "destructor", "address", "member", "shadow", "operator", "division", "ifdef", "relay"]

# The values that the code can use, by how it spells them.
Scope = dict[str, Code]
Block = list[Statement]


def same(text: str) -> Code:
    return Code(text, text)


def assign(target: str, operator: str, value: Code) -> Statement:
    return Statement("assign", (same(target), same(operator), value))


def declare(cuda: str, python: str) -> Statement:
    return Statement("declare", (Code(cuda, python),))


class Program:
    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.hazard = HAZARDS[seed % len(HAZARDS)]
        self.names = 0
        scope = {name: same(name) for name in ("t", "acc")}
        if self.hazard == "none":
            self.body = self.block(self.random.randint(1, 3), scope, in_loop=False, may_wait=True)
        else:
            self.body = getattr(self, f"with_{self.hazard}")(scope)

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def value(self, scope: Scope) -> Code:
        return self.random.choice(list(scope.values()))

    def neighbour(self) -> Code:
        index = [f"(t + {self.random.choice([1, 7, 33])}) % {THREADS}", f"{THREADS - 1} - t", "t ^ 1", "t >> 1"]
        return same(f"s[{self.random.choice(index)}]")

    def update(self, value: Code) -> Statement:
        return assign("s[t]", "=", Code.of("({} * 3 + {}) % 1009", self.neighbour(), value))

    def read(self, value: Code) -> Statement:
        return assign("acc", "=", Code.of("(acc + {} + {}) % 1009", self.neighbour(), value))

    def guard(self) -> Code:
        """A condition that only some threads meet."""
        return same(self.random.choice(["t < n", "t >= 9", "t < 32", "t % 3 != 0", "acc % 4 != 1", "s[t] % 5 != 0"]))

    def condition(self, scope: Scope) -> Code:
        others = [same("n > 3"), Code.of("({} + t) % 4 != 0", self.value(scope))]
        return self.guard() if self.random.random() < 0.75 else self.random.choice(others)

    def block(self, depth: int, scope: Scope, in_loop: bool, may_wait: bool) -> Block:
        scope = dict(scope)
        count = self.random.randint(1, 3)
        return [self.statement(depth if at == count // 2 else 0, scope, in_loop, may_wait) for at in range(count)]

    def statement(self, depth: int, scope: Scope, in_loop: bool, may_wait: bool) -> Statement:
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
            body = self.block(depth - 1, {**scope, counter: same(counter)}, True, may_wait)
            return self.counting(counter, start, bound, stride, body)
        if kind == "local":
            name, value = self.name("v"), pick([self.neighbour(), Code.of("{} + 3", self.value(scope))])
            scope[name] = same(name)
            return declare(f"int {name} = {value.cuda}", f"{name} = {value.python}")
        if kind == "wait" and may_wait:
            return Statement("barrier")
        if kind == "jump":
            jump = Statement(pick(["continue", "break"]) if in_loop else "return")
            return Statement("if", (same(pick(["t >= n", "acc % 7 == 2", "t % 5 == 1"])),), [jump])
        if kind == "read":
            return self.read(same("0"))
        others = [assign("s[t]", "^=", self.neighbour()), assign("s[t]", "=", Code.of("{} + 1", self.value(scope)))]
        return pick([self.update(self.value(scope)), *others])

    def counting(self, counter: str, start: str, bound: str, stride: int, body: Block) -> Statement:
        first = Code(f"int {counter} = {start}", f"{counter} = {start}")
        return Statement("for", (first, same(f"{counter} < {bound}"), same(f"{counter} += {stride}")), body)

    def racing(self, scope: Scope, last: Code) -> Block:
        """Code that needs a barrier in its middle, and uses `last` after that."""
        wait = [Statement("barrier")] * self.random.randint(0, 1)
        return [self.update(self.value(scope)), *wait, self.read(last)]

    def skipping(self, condition: Code, scope: Scope) -> Block:
        """Racing code that the threads which meet the condition skip."""
        rest = self.racing(scope, self.value(scope))
        if self.random.random() < 0.5:
            return [self.counting("i", "0", "2", 1, [Statement("if", (condition,), [Statement("continue")]), *rest])]
        return [Statement("if", (condition,), [assign("acc", "+=", same("1"))], rest)]

    def with_wide(self, scope: Scope) -> Block:
        """A loop's condition that an `int` cannot hold."""
        header = self.random.choice([
            (Code("long long left = (t % 3 + 0ll) << 40", "left = t % 3 << 40"), same("left"), same("left &= left - 1")),
            (Code("float left = t % 3 * 0.25f", "left = t % 3 * 0.25"), same("left"), same("left -= 0.25")),
        ])
        return [Statement("for", header, self.racing(scope, self.value(scope)))]

    def with_nan(self, scope: Scope) -> Block:
        spelt = self.random.choice(["float", "auto", "Real"])
        test = same(self.random.choice(["x < 300", "x >= 500", "700 > x"]))
        value = declare(f"{spelt} x = t % 4 ? (float)acc : __builtin_nanf(\"\")", "x = acc if t % 4 else nan")
        return [value, *self.skipping(test, scope)]

    def with_destructor(self, scope: Scope) -> Block:
        guard = Statement("destroy", (Code("Doubler doubler(&acc)", "pass"), same("acc = acc * 2 % 1009")))
        body = self.racing(scope, same("1"))
        body.insert(self.random.choice([0, len(body) - 1]), guard)
        if self.random.random() < 0.5:
            return [Statement("if", (self.guard(),), body)]
        return [self.counting("i", "0", "t % 3", 1, body)]

    def with_address(self, scope: Scope) -> Block:
        """The pointer crosses the barrier, and the name of what it points to does not."""
        kept = self.random.choice([
            [declare("int kept = s[t] + 3", "kept = s[t] + 3"), declare("View view = {&kept}", "pass")],
            [declare("int kept[2]", "pass"), declare("View view = view_of(kept, acc)", "kept = acc")],
        ])
        rest = self.racing(scope, Code("*view.first", "kept"))
        rest.insert(-1, declare("volatile int other[4] = {1, 2, 3, 4}", "pass"))
        return [Statement("if", (self.guard(),), kept + rest)]

    def with_member(self, scope: Scope) -> Block:
        """The branch changes its own condition, and the text does not show it."""
        close = self.random.choice(["close()", "CLOSE", "*alias = 0"])
        body = [Statement("if", (same("t % 5 == 1"),), [Statement("simple", (Code(close, "open = 0"),))])]
        branch = Statement("if", (same("t < open"),), body + self.racing(scope, same("1")))
        return [declare("int *alias = &open", "pass"), branch]

    def with_shadow(self, scope: Scope) -> Block:
        """A macro names a local of the branch, which may hide another."""
        outer = [declare("int k = 5", "pass")] * self.random.randint(0, 1)
        body = [declare("int k = s[t] % 7", "inner = s[t] % 7"), *self.racing(scope, Code("TWICE_K", "inner * 2"))]
        return [*outer, Statement("if", (self.guard(),), body)]

    def with_operator(self, scope: Scope) -> Block:
        """A macro holds an operator that binds less tightly than those around it."""
        tests = [Code("AT_EDGE", "t < 9 or t > 50"), Code("t == FIRST_OR_LAST", "t == 0 or t == 63")]
        return self.skipping(self.random.choice(tests), scope)

    def with_division(self, scope: Scope) -> Block:
        """Only the branch keeps a divisor from being zero."""
        body = [declare("int share = 1000 / parts", "share = 1000 // parts"), *self.racing(scope, same("share"))]
        return [declare("int parts = t % 4", "parts = t % 4"), Statement("if", (same("parts != 0"),), body)]

    def with_ifdef(self, scope: Scope) -> Block:
        """With `CHECKED`, only some threads get to the racing code."""
        def checked(text: str) -> Statement:
            return Statement("text", (Code(f"#ifdef CHECKED\n{text}\n#endif", "pass"),))

        racing = [self.update(self.value(scope))]
        return self.random.choice([
            [self.counting("i", "0", "2", 1, [checked("if (t % 5 == i) continue;"), *racing])],
            [checked("if (t < n)"), self.counting("i", "0", "2", 1, racing)],
            [checked("if (t >= n) acc = 0;"), *racing],
        ])

    def with_relay(self, scope: Scope) -> Block:
        """The consumer's arm stands ahead of the producer's."""
        consume = [assign("acc", "+=", same("1"))] * self.random.randint(0, 1) + [assign("acc", "+=", same("mail[t - 32]"))]
        return [Statement("relay", (same("t >= 32"),), consume, [assign("mail[t]", "=", self.value(scope))])]

    def source(self) -> str:
        head, kernel = METHOD if self.hazard == "member" else (KERNEL_HEAD, "")
        return SOURCE.format(threads=THREADS, limit=LIMIT, head=head, kernel=kernel, body="\n".join(lines(self.body, "  ")))

    def expected(self) -> str:
        shared, out = list(INPUT), [0] * THREADS
        common = {"n": LIMIT, "open": LIMIT, "s": shared, "mail": [None] * THREADS, "nan": math.nan}
        threads: list[Thread] = [{"t": t, "acc": INPUT[t], **common} for t in range(THREADS)]
        for thread in run(self.body, threads)["next"]:
            out[thread["t"]] = thread["acc"] + shared[thread["t"]]
        digest = 0
        for value in out:
            digest = (digest * 31 + value) % 2**32
        return f"{digest:08x}"


KERNEL_HEAD = "__global__ void shape(const int *in, int *out, int n)"
METHOD = (
    "__device__ void Worker::work(const int *in, int *out, int n)",
    f"\n{KERNEL_HEAD} {{ Worker{{n}}.work(in, out, n); }}\n",
)
SOURCE = """#include <cstdio>

#define CLOSE open = 0
#define TWICE_K (k * 2)
#define AT_EDGE t < 9 || t > 50
#define FIRST_OR_LAST 0 || t == 63

typedef float Real;

struct Doubler {{
  int *value;
  __device__ Doubler(int *value) : value(value) {{}}
  __device__ ~Doubler() {{ *value = *value * 2 % 1009; }}
}};

struct View {{
  int *first;
}};

__device__ View view_of(int *storage, int value) {{
  storage[0] = value;
  return {{storage}};
}}

struct Worker {{
  int open;
  __device__ void close() {{ open = 0; }}
  __device__ void work(const int *in, int *out, int n);
}};

{head} {{
  __shared__ int s[{threads}], mail[32];
  int t = threadIdx.x, acc = in[t];
  s[t] = acc;
  __syncthreads();
{body}
  out[t] = acc + s[t];
}}
{kernel}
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
