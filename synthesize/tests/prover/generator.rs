//! Seeded small kernels. Most are nearly right, because a prover's mistakes hide next to the kernels that it proves.

use cufix_ir::mix;

const MOST_DEPTH: u32 = 2;

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = mix(self.0);
        self.0 % limit
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }
}

/// Where a statement stands.
#[derive(Clone)]
struct Scope {
    depth: u32,
    is_uniform: bool,
    /// Values that all threads share.
    uniform: Vec<String>,
    /// Values that no two threads of a block share.
    own: Vec<String>,
}

struct Generator {
    dice: Dice,
    names: u32,
}

/// The parameters are `in`, `out`, `n` and `m`.
pub fn kernel(name: &str, seed: u64) -> String {
    let mut generator = Generator { dice: Dice(mix(seed)), names: 0 };
    let scope = Scope { depth: 0, is_uniform: true, uniform: vec!["n".into(), "m".into()], own: vec!["t".into()] };
    let count = 2 + generator.dice.below(3);
    let body: String = (0..count).map(|_| generator.statement(&scope)).collect();
    let ty = generator.dice.pick(&["int", "int", "unsigned"]);
    let tail = generator.dice.pick(&["", "", "__syncthreads();\n"]);
    format!(
        "extern \"C\" __global__ void {name}(int *in, int *out, int n, int m) {{\n\
         __shared__ long long first[4096], second[4096];\n\
         int *a = (int *)first + 2048, *b = (int *)second + 2048;\n\
         const {ty} size = blockDim.x * blockDim.y, t = threadIdx.y * blockDim.x + threadIdx.x, g = blockIdx.x * size + t;\n\
         unsigned v = t;\nint side = 0;\n{body}{tail}out[g] += v;\n}}\n"
    )
}

impl Generator {
    /// A pattern with `$` for a value of the thread's own and `@` for a uniform one; inner values are likelier.
    fn filled(&mut self, scope: &Scope, patterns: &[&str]) -> String {
        let mut recent = |values: &[String]| match self.dice.chance(60) {
            true => values[values.len() - 1].clone(),
            false => self.dice.pick(values),
        };
        let (own, uniform) = (recent(&scope.own), recent(&scope.uniform));
        self.dice.pick(patterns).replace('$', &own).replace('@', &uniform)
    }

    fn place(&mut self, scope: &Scope, writes: bool) -> String {
        const DISTINCT: &[&str] = &[
            "$",
            "$",
            "$",
            "$",
            "$ + 1",
            "$ + @",
            "$ ^ 1",
            "$ ^ (@ & 63)",
            "size - 1 - $",
            "2 * $",
            "2 * $ + 1",
            "2 * $ + (@ & 1)",
            "($ + @) % size",
            "side * size + $",
            "(1 - side) * size + $",
            "(@ & 1) * size + $",
            "@ * size + $",
            "$ % 8 * 33 + $ / 8",
            "threadIdx.x * blockDim.y + threadIdx.y",
            "($ & ~31) + (($ + 1) & 31)",
            "2 * $ - ($ & (@ - 1))",
        ];
        const ANY: &[&str] = &[
            "0",
            "@",
            "$ / 2",
            "$ % 32",
            "$ * @",
            "$ & @",
            "$ | 4",
            "$ >> (@ & 3)",
            "(unsigned char)($ * 4)",
            "in[$] & 63",
            "min((int)$, (int)@)",
            "($ > 40 ? 0 : $)",
            "($ - 8) / 4",
            "($ - 8) % 16",
            "$ + (@ == 3)",
            "threadIdx.x",
            "($ * 0x4000000u) >> 26",
            "$ / (@ | 1)",
        ];
        const GLOBAL: &[&str] = &[
            "g",
            "g",
            "g",
            "g",
            "g ^ 1",
            "$",
            "g + @",
            "@ * gridDim.x * size + g",
            "blockIdx.x",
            "g / size * size + size - 1 - t",
        ];
        let patterns = if self.dice.chance(if writes { 10 } else { 30 }) { ANY } else { DISTINCT };
        match self.dice.below(20) {
            0..=11 => format!("a[{}]", self.filled(scope, patterns)),
            12..=14 => format!("b[{}]", self.filled(scope, patterns)),
            15 => {
                format!("(({} *)a)[{}]", self.dice.pick(&["long long", "short", "char"]), self.filled(scope, patterns))
            }
            16 | 17 => format!("out[{}]", self.filled(scope, GLOBAL)),
            _ => format!("in[{}]", self.filled(scope, GLOBAL)),
        }
    }

    fn condition(&mut self, scope: &Scope) -> (String, bool) {
        const UNIFORM: &[&str] =
            &["@ > 1", "@ & 1", "@ == 2", "blockIdx.x == 0", "in[0] > 0", "side", "t / size == 0", "a[0] & 1"];
        const VARYING: &[&str] = &[
            "t == 0",
            "$ < @",
            "$ < 32",
            "$ % 2 == 0",
            "$ >= @",
            "g < @",
            "in[g] & 1",
            "t % (2 * @ + 2) == 0",
            "$ + @ < size",
        ];
        let is_uniform = self.dice.chance(45);
        (self.filled(scope, if is_uniform { UNIFORM } else { VARYING }), is_uniform)
    }

    fn body(&mut self, scope: &Scope) -> String {
        (0..1 + self.dice.below(3)).map(|_| self.statement(scope)).collect()
    }

    fn statement(&mut self, scope: &Scope) -> String {
        let inner = Scope { depth: scope.depth + 1, ..scope.clone() };
        let text = match self.dice.below(if scope.depth < MOST_DEPTH { 27 } else { 16 }) {
            0..=5 => format!("{} = v + t;\n", self.place(scope, true)),
            6..=11 => format!("v = v * 3 + {};\n", self.place(scope, false)),
            12 => format!("atomicAdd(&a[{}], 1);\n", self.filled(scope, &["0", "$", "$ / 2"])),
            13 => self.dice.pick(&["side ^= 1;\n", "side = 1 - side;\n", "{ int *c = a; a = b; b = c; }\n"]).to_owned(),
            14 => format!("{} += {};\n", self.place(scope, true), self.place(scope, false)),
            15 => {
                let jump = if scope.uniform.len() + scope.own.len() > 3 {
                    self.dice.pick(&["break", "continue", "return"])
                } else {
                    "return"
                };
                format!("if ({}) {jump};\n", self.condition(scope).0)
            }
            16..=18 => {
                let (condition, is_uniform) = self.condition(scope);
                let inner = Scope { is_uniform: scope.is_uniform && is_uniform, ..inner };
                let otherwise =
                    if self.dice.chance(30) { format!(" else {{\n{}}}", self.body(&inner)) } else { String::new() };
                let leaves = if self.dice.chance(8) { "return;\n" } else { "" };
                format!("if ({condition}) {{\n{}{leaves}}}{otherwise}\n", self.body(&inner))
            }
            19..=21 => self.indirect(scope),
            _ => self.repeated(inner),
        };
        let barrier = match self.dice.below(100) {
            0..=59 if scope.is_uniform => "__syncthreads();\n",
            60..=65 if scope.is_uniform => "__syncwarp();\n",
            66 => "__syncthreads();\n",
            67 => "__syncwarp();\n",
            68 => "if (t % 32 < 16) __syncwarp(0xffff);\n",
            _ => "",
        };
        text + barrier
    }

    /// An index that passes through a loop with no closed form, an array or a counter. `«a|b»` is a choice.
    fn indirect(&mut self, scope: &Scope) -> String {
        const SHAPES: &[&str] = &[
            "int # = 0; for (int j = 0; j < «1|2|3»; ++j) if (in[g + j] & 1) #++; a[$ * «2|3|4» + #] = t;",
            "int # = 0; for (int j = 0; j < n; ++j) { a[$ * «2|3» + #] = t; # = # == «1|2» ? 0 : # + 1; }",
            "int # = 0; for (int j = 0; j «<|<=» m; ++j) if (in[g + j] > in[g + #]) # = j; if (m < 9) a[$ * «m|(m + 1)» + #] = t;",
            "int # = t; for (int j = 0; j < (n & 3); ++j) for (int k = 0; k <= j; ++k) { a[#] = t; # += «size|32|size + j»; }",
            "int # = 0; for (int j = 0; j < (m & 7); ++j) { if (in[g + j] & 1) a[$ * «4|7|8» + #++] = t; }",
            "int # = 4 * $, hi = # + «3|4»; while (# < hi) { int mid = (# + hi) / 2; if (in[mid] & 1) # = mid + 1; else hi = mid; } a[#] = t;",
            "int #[3]; for (int j = 0; j < 3; ++j) #[j] = $ * «2|3» + j; if (@ == 2) #[«1|m & 1»] = «0|3 * t»; a[#[«2|in[g] & 1»]] = t;",
            "int #[3] = {0, 1, «2|3»}; a[$ * 3 + #[in[g] % 3u]] = t;",
            "int #[2] = {}; for (int j = 0; j < n; ++j) #[j & 1] = t; a[#[«0|1»] + «0|t»] = t;",
            "__shared__ int #[128]; «|if (t < 40) »#[t] = «t|127 - t|t / 2»; «__syncthreads();|__syncthreads();|» a[#[«t|t ^ 1|t / 2»] & 255] = t;",
            "__shared__ int #[200]; for (int j = t; j < «200|100»; j += «size|32») #[j] = «2 * j|j + t»; __syncthreads(); a[#[t + «0|60»] & 511] = t;",
            "__shared__ int #; if (t == 0) # = 0; __syncthreads(); int at = atomicAdd(&#, «1|2»); «|if (t & 1) atomicSub(&#, 1);» a[at + «0|(t & 1)»] = t;",
            "if (a[$] == 0 && a[«$|$ + 1|@»] != 0) a[$] = t;",
        ];
        self.names += 1;
        let mut text = self.filled(scope, SHAPES).replace('#', &format!("x{}", self.names));
        while let Some((before, (choices, after))) =
            text.split_once('«').and_then(|it| Some((it.0, it.1.split_once('»')?)))
        {
            text = [before, self.dice.pick(&Vec::from_iter(choices.split('|'))), after].concat();
        }
        format!("{{ {text} }}\n")
    }

    fn repeated(&mut self, mut inner: Scope) -> String {
        const UNIFORM: &[&str] = &[
            "int # = 0; # < n; ++#",
            "int # = 0; # < n; ++#",
            "int # = 0; # < 3; ++#",
            "unsigned # = 1; # <= m; # += 2",
            "int # = m; # > 0; --#",
            "int # = size / 2; # > 0; # >>= 1",
            "int # = 1; # < size; # *= 2",
            "int # = 1; # < n; # <<= 1",
            "int # = 0; # < (in[0] & 3); ++#",
            "int # = 0; # < 4; # += 1 + (m & #)",
            "int # = n & 63; # > 1; # = (# + 1) / 2",
            "unsigned # = m; # > 0; # >>= 1",
            "unsigned # = 0; # < 5; ++#",
        ];
        const STRIDED: &[&str] = &[
            "int # = t; # < n; # += size",
            "int # = t; # < 100; # += size",
            "unsigned # = g; # < n * 8; # += size * gridDim.x",
            "int # = t; # < 70; # += 32",
            "int # = t; # < 200; # += in[#] & 1 ? size : 2 * size",
            "int # = t; # < 200; # += in[#] & 1 ? size : 48",
        ];
        self.names += 1;
        let name = format!("i{}", self.names);
        let is_uniform = self.dice.chance(75);
        if is_uniform { &mut inner.uniform } else { &mut inner.own }.push(name.clone());
        inner.is_uniform &= is_uniform;
        let head = self.dice.pick(if is_uniform { UNIFORM } else { STRIDED }).replace('#', &name);
        let body = self.body(&inner);
        match head.split_once("; ").filter(|_| self.dice.chance(15)) {
            // The counter outlives the loop.
            Some((start, rest)) => format!("{start};\nfor (; {rest}) {{\n{body}}}\nv += a[t + {name}];\n"),
            None => format!("for ({head}) {{\n{body}}}\n"),
        }
    }
}
