//! Seeded host programs that change sizes and pointers in many ways before they launch.
//!
//! Every integer stays between 0 and 64, so that the values of unknowns can be found by trying.

use fastrand::Rng;

const PARAMS: &str = "int id, int *a, int *b, int n";
const FUNCTIONS: usize = 16;

/// How much of the program cufix is shown.
#[derive(Clone, Copy, PartialEq)]
enum Sight {
    All,
    /// `main`, but not every function that it calls.
    Main,
    Library,
}

/// Each `$` and letter is filled in by [`Writer::fill`].
const PLACES: [&str; 16] = [
    "x",
    "y",
    "list[0]",
    "list[2]",
    "list[in % 3]",
    "record.first",
    "record.items[1]",
    "record.last",
    "global$f",
    "fields$f.last",
    "knob",
    "*p",
    "*u",
    "*v",
    "heap[1]",
    "*managed",
];

const STATEMENTS: &[&str] = &[
    "$p = $v;",
    "$p = $v;",
    "$p = $c;",
    "p = &$p;",
    "p = $b ? &$p : &$p; *p = $v;",
    "p = either(&$p, &$p, $b); *p = $v;",
    "for (int &item : list) item = item * 2 % 61 + 1;",
    "for (int &item : record.items) item = $c;",
    "for (int i = 0; i < 2; i++) { $p = list[i]; list[i + 1] = $c; list[i] = $c; }",
    "{ int *end = list + 2; end[-(in % 3)] = $v; }",
    "{ int *end = list + 2; $p = end[-(in % 3)]; }",
    "{ int sizes[in + 2]; sizes[0] = $c; sizes[1] = $c; $p = sizes[in % 2]; }",
    "record.items[in % 3] = $v;",
    "{ int *table[] = {&$p, &$p}; *table[in % 2] = $v; }",
    "{ int *table[] = {&$p, &$p}; for (int *to : table) *to = $c; }",
    "{ Link last = {&$p, 0}, first = {&$p, &last}; for (Link *at = &first; at; at = at->next) *at->to = $c; }",
    "{ size_t bits = (size_t)&$p; *(int *)(bits ^ in ^ in) = $v; }",
    "{ int value = $v; memcpy(&$p, &value, sizeof value); }",
    "{ int *from = &$p, *to; memcpy(&to, &from, sizeof to); *(char *)to = $c; }",
    "{ Record other = record; other.first = $v; record = other; }",
    "fields$f = record;",
    "set(&$p, $v);",
    "set_slowly(&$p, $v);",
    "set_deeply(&$p, $v, in);",
    "set_both(&$p, &$p);",
    "stash = &$p; $p = $c; set_stashed($v);",
    "{ int middle = spoil(record, &$p); $p = middle; }",
    "{ int middle = spoil(fields$f, &fields$f.items[1]); $p = middle; }",
    "($b ? set : set_slowly)(&$p, $v);",
    "{ void (*table[])(int) = {set_global$f, set_stashed}; stash = &$p; table[in % 2]($c); }",
    "{ Setter plain; Doubler doubler; ($b ? &plain : &doubler)->set(&$p, $c); }",
    "{ auto change = [&](int value) { LONG $p = value; }; change($v); }",
    "{ Restore restore = {&$p, $c}; $s }",
    "try { set_and_throw(&$p, $c, $b); $s } catch (int) { $s }",
    "try { Restore restore = {&$p, $c}; if ($b) throw 1; restore.value = $c; } catch (...) {}",
    "{ pthread_t thread; pthread_create(&thread, 0, work, &$p); pthread_join(thread, 0); }",
    "{ int two[2] = {}; stash = &$p; $p = $c; qsort(two, 2, sizeof(int), order); }",
    "sscanf(\"$c\", \"%d\", &$p);",
    "__atomic_exchange_n(&$p, $c, __ATOMIC_SEQ_CST);",
    "fill<<<1, 1>>>(0, managed, 0, $v); cudaDeviceSynchronize();",
    "{ int value = $v; cudaMemcpy(&$p, &value, sizeof value, cudaMemcpyDefault); }",
    "if ($b) { $s }",
    "if ($b) { $s } else { $s }",
    "if ($b) return;",
    "switch (in) { case 1: { $s } case 2: { $s } break; default: { $s } }",
    "for (int i = 0; i < 3; i++) { $s $s }",
    "for (int i = 0; i < in; i++) { $s if ($b) break; $p = i + 1; }",
    "for (int size = 32; size > in; size /= 2) { $p = size; $s }",
    "{ int sizes[] = {$c, $c}; for (int size : sizes) { $p = size; $s } }",
    "{ int i = 0, now = $c, next = $c; for (; i < in; i++) { int old = now; now = next; next = old; } $p = now; }",
    "{ int i = 0; if ($b) goto into$l; for (; i < 3; i++) { $p = $c; into$l: y = i + 1; } $p = i; }",
    "$k",
    "$k",
];

const POINTERS: &[&str] = &[
    "$q = $q;",
    "$q = $b ? $q : $q;",
    "if ($b) $q = 0;",
    "{ int *old = a; a = b; b = old; }",
    "exchange(&pair);",
    "{ int *table[] = {$q, $q, $q}; $q = table[in % 3]; }",
    "$q = either($q, $q, $b);",
    "$q = third + $v;",
    "cudaMalloc((void **)&$q, 512);",
    "{ int *old = buffer$f; allocate$f(); $q = old; }",
    "for (int i = 0; i < in; i++) { $k int *old = a; a = b; b = old; }",
    "for (int i = 0; i < 2; i++) { $k a = b; }",
];

/// These call the part of the program that cufix is not shown.
const OUT_OF_SIGHT: &[&str] = &[
    "customize($c);",
    "keep(&$p); $p = $v; customize($c); keep(0);",
    "subscribe(set_global$f); $p = $c; customize($c); subscribe(0);",
    "call_back($v);",
    "{ int id = $n, n = $v; k$m<<<1, 8>>>(id, a, b, 8); void *args[] = {&id, &a, &b, &n}; measure((void *)k$m, args); }",
];

const LAUNCHES: &[&str] = &[
    "k$n<<<$v, $p>>>($m, $q, $q, $p);",
    "k$n<<<$p, dim3($p, 2), $p * 4>>>($m, $q, $q, $v);",
    "k$n<<<1, $p>>>($m, $q, $q, $p);",
    "{ auto launch = [](int threads, int *in, int *out, const int &n) { LONG k$n<<<1, threads>>>($m, in, out, n); }; \
     launch($p, $q, $q, $p); }",
    "{ auto kernel = k$n; stash = &$p; kernel<<<2, $p>>>($m, $q, $q, $p); }",
    "{ int id = $n; void *args[] = {&id, &$q, &$q, &$p}; cudaLaunchKernel((void *)k$m, 3, $p, args, 0, 0); }",
    "try { if ($b) throw 1; } catch (int) { k$n<<<1, $p>>>($m, $q, $q, $p); }",
    "{ struct Last { int &threads; ~Last() { k$n<<<1, threads>>>($m, 0, 0, 1); } } last = {$p}; $p = $c; }",
    "k$n<<<1, 4>>>($m, 0, 0, 0); k$m<<<1, $p>>>($m, $q, $q, [] { fill<<<1, 1>>>(0, new int, 0, 0); return $c; }());",
];

struct Writer {
    rng: Rng,
    sight: Sight,
    function: usize,
    /// The places that this function keeps to, so that its statements bear on each other.
    locations: Vec<&'static str>,
    kernels: usize,
    labels: usize,
}

/// A program whose `main` takes one small number. Only `-DDRIVER` shows a library's `main`.
pub fn program(seed: u64) -> String {
    let sight = [Sight::All, Sight::Main, Sight::Library][seed as usize % 3];
    let mut writer =
        Writer { rng: Rng::with_seed(seed), sight, function: 0, locations: Vec::new(), kernels: 1, labels: 0 };
    let functions: String = (0..FUNCTIONS).map(|_| writer.function()).collect();
    let calls: String = (1..=FUNCTIONS)
        .map(|at| format!("  x = y = 6; run{at}(in, &x, {});\n", if writer.rng.bool() { "&x" } else { "&y" }))
        .collect();
    let kernels: String = (2..=writer.kernels).map(|id| format!("__global__ void k{id}(@) {{}}\n")).collect();
    let unseen = match sight {
        Sight::All => "",
        _ => {
            "void keep(int *), subscribe(void (*)(int)), call_back(int), measure(const void *, void **);\n\
            extern \"C\" void customize(int);\n"
        }
    };
    let shown = if sight == Sight::Library { "defined DRIVER" } else { "1" };
    let main = format!(
        "#if {shown}\nint main(int, char **argv) {{\n  int x, y, in = atoi(argv[1]);\n  relaunch(2);\n{calls}}}\n#endif\n"
    );
    [include_str!("common.cu"), unseen, &kernels, &functions, &main].concat().replace('@', PARAMS)
}

/// The same around a written `run(int)`, which may launch `k2` to `k4`.
pub fn around(run: &str) -> String {
    let kernels = "__global__ void k2(@) {}\n__global__ void k3(@) {}\n__global__ void k4(@) {}\n";
    let main = "int main(int, char **argv) { run(atoi(argv[1])); }\n";
    [include_str!("common.cu"), kernels, run, main].concat().replace('@', PARAMS)
}

impl Writer {
    fn function(&mut self) -> String {
        self.function += 1;
        self.locations = (0..self.rng.usize(1..4)).map(|_| self.pick(&PLACES)).collect();
        let linkage = if self.sight == Sight::Library { "" } else { "static " };
        let early = if self.rng.u8(..6) == 0 { "static int early$f = global$f = $c;\n" } else { "" };
        let body = "  $s\n".repeat(self.rng.usize(1..5));
        let text = format!(
            "static int global$f = $c, *buffer$f;\nstatic Record fields$f = {{$c, {{$c, $c, $c}}, $c}};\n{early}\
             static void set_global$f(int value) {{ global$f = value; }}\n\
             static void allocate$f() {{ LONG cudaMalloc((void **)&buffer$f, 512); }}\n\
             {linkage}void run$f(int in, int *u, int *v) {{\n  \
             int x = $c, y = $c, list[3] = {{$c, $c, $c}}, *p = &x, *heap = new int[2], *managed, *a, *b, *third;\n  \
             Record record = {{$c, {{$c, $c, $c}}, $c}};\n  \
             cudaMallocManaged((void **)&managed, 4); cudaMalloc((void **)&a, 400); cudaMalloc((void **)&b, 800);\n  \
             cudaMalloc((void **)&third, 1200); Pair pair = {{a, third}}; heap[1] = $c; *managed = $c; *u = $c;\n\
             {body}  $k\n}}\n"
        );
        self.fill(&text, 0)
    }

    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.rng.usize(..options.len())]
    }

    fn fill(&mut self, template: &str, depth: usize) -> String {
        self.labels += 1;
        let (label, mut kernel) = (self.labels, 0);
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            let inner = match letter {
                "c" => self.rng.u32(1..=64).to_string(),
                "f" => self.function.to_string(),
                "l" => format!("label{label}"),
                // A new kernel's number, and that number again.
                "n" => {
                    self.kernels += 1;
                    kernel = self.kernels;
                    kernel.to_string()
                }
                "m" => kernel.to_string(),
                "p" => format!("({})", self.pick(&self.locations.clone())),
                "q" => self.pick(&["a", "b", "a", "b", "pair.in", "pair.out"]).to_owned(),
                "v" => self.pick(&["$c", "$c", "$p", "in + 1", "($p + $c) % 61 + 1"]).to_owned(),
                "b" => self.pick(&["in > 1", "in % 2", "in == 0", "$p > 30", "$p % 2"]).to_owned(),
                "k" => self.pick(LAUNCHES).to_owned(),
                "s" => match self.rng.u8(..10) {
                    _ if depth > 2 => "$p = $c;",
                    0 | 1 => self.pick(POINTERS),
                    2 if self.sight != Sight::All => self.pick(OUT_OF_SIGHT),
                    _ => self.pick(STATEMENTS),
                }
                .to_owned(),
                _ => panic!("`${letter}` stands for nothing"),
            };
            text += &self.fill(&inner, depth + 1);
            text += rest;
        }
        text
    }
}
