//! What must hold of any text, tried on damaged copies of a few kernels and comments.
//!
//! `PROPTEST_CASES` makes a longer run, and `PROPTEST_RNG_SEED` another one.

use std::ops::Range;
use std::path::Path;

use cufix_ir::{Expr, Ty, VarId};
use cufix_rewrite::{
    Barrier, Claim, Effect, Expansion, Macros, Restructurer, Semantics, Source, SourceEffects, SyncPoint, apply,
    parse_condition, unified_diff,
};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

const KERNELS: [&str; 3] = [
    "__global__ void scan(int *s, int n) {\n  int t = threadIdx.x;\n  for (int d = 1; d < n; d *= 2)\n    \
     if (t >= d) s[t] += s[t - d];  // left\n  __syncthreads();\n#if WIDE\n  s[t] = 0;\n#endif\n}\n",
    "template <class T> __global__ void k(T *out, int n) {\r\n\t__shared__ T a[64];\r\n\tint t = threadIdx.x;\r\n\t\
     if (t >= n) return;\r\n\tif (t < 32) {\r\n\t\tconst T x = a[t + 1];\r\n\t\t__syncthreads(); /* wait */\r\n\t\t\
     a[t] = x;\r\n\t} else { __syncthreads(); }\r\n\tout[t] = a[t];\r\n}",
    "__device__ void f(float *p, cg::thread_block cta) {\n  for (int i = threadIdx.x; i < 99; i += 32) {\n    \
     if (p[i] < 0) continue;\n    switch (i) { case 1: p[0] = p[i]; break; default: cg::sync(cta); }\n    \
     do cta.sync(); while (p[i]--);\n  }\n}\n",
];

/// Text that no sample has.
const NOISE: [&str; 11] = ["\n", "\r\n", "\\\n", "\t", "\0", "é", "语", "\u{feff}", "0", "-1", "99999999999999999999"];

/// One of the samples, with a few runs of tokens dropped, repeated or replaced.
fn mutants(samples: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    let token = regex::Regex::new(r"(?s)\w+|.").unwrap();
    let samples = Vec::from_iter(samples.iter().map(|it| Vec::from_iter(token.find_iter(it).map(|it| it.as_str()))));
    let runs = Vec::from_iter(samples.iter().flat_map(|it| it.windows(3)).map(<[_]>::concat));
    // How many copies of the run stay, and what follows them.
    let damage = prop_oneof![
        Just((0, String::new())),
        (2..40usize, Just(String::new())),
        (Just(0), select(&NOISE[..]).prop_map(str::to_owned)),
        (Just(0), select(samples.concat()).prop_map(str::to_owned)),
        (Just(0), select(runs)),
    ];
    let edits = prop::collection::vec((any::<Index>(), 0..4usize, damage), 1..5);
    (select(samples), edits).prop_map(|(sample, edits)| {
        let mut tokens = Vec::from_iter(sample.into_iter().map(str::to_owned));
        for (start, length, (copies, inserted)) in edits {
            let start = start.index(tokens.len() + 1);
            let run = start..tokens.len().min(start + length);
            let new = tokens[run.clone()].concat().repeat(copies) + &inserted;
            tokens.splice(run, [new]);
        }
        tokens.concat()
    })
}

fn each_mutant(samples: &[&'static str], check: impl Fn(&str)) {
    for_all(mutants(samples), |text| check(&text));
}

fn for_all<S: Strategy>(inputs: S, check: impl Fn(S::Value)) {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input);
        Ok(())
    });
    outcome.unwrap();
}

fn source(text: &str) -> Source {
    let expansion = Expansion { active: (1..=text.lines().count() as u32).collect(), ..Expansion::default() };
    Source::new(Path::new("k.cu").into(), text.into(), expansion)
}

fn holds_in_order(part: &[u8], whole: &[u8]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|byte| rest.any(|other| other == byte))
}

fn count(text: &[u8], byte: u8) -> usize {
    text.iter().filter(|&&other| other == byte).count()
}

#[test]
fn fuzz_an_insertion_only_adds_and_a_marker_moves_no_line() {
    each_mutant(&KERNELS, |text| {
        let (source, old) = (source(text), text.as_bytes());
        for site in source.sites([text.len() / 2]) {
            let statement = [(&site, source.spelling(Barrier::Block, site.offset))];
            let (new, marked) =
                (apply(old, &source.insert_statements(&statement)), apply(old, &source.insert_markers(&statement)));
            assert!(holds_in_order(old, &new) && holds_in_order(old, &marked));
            assert_eq!(count(&new, b';'), count(old, b';') + 1);
            assert_eq!(count(&new, b'{') - count(old, b'{'), count(&new, b'}') - count(old, b'}'));
            assert_eq!(count(&marked, b'\n'), count(old, b'\n'));
            assert!(source.nearest_line(&site).1 > 0 && source.style_cost(&site) <= 6);
        }
    });
}

/// Applies the hunks of a unified diff, and checks each line that they quote.
fn patched(old: &str, diff: &str) -> String {
    let (old, mut new, mut at) = (Vec::from_iter(old.split_inclusive('\n')), String::new(), 0);
    let diff = diff.replace("\n\\ No newline at end of file\n", "\u{1}\n");
    for line in diff.split_inclusive('\n').skip(2).map(|line| line.replace("\u{1}\n", "")) {
        let (sign, rest) = line.split_at(1);
        if sign == "@" {
            let start: usize = rest[3..].split([',', ' ']).next().unwrap().parse().unwrap();
            new += &old[at..start - 1].concat();
            at = start - 1;
            continue;
        } else if sign != "+" {
            assert_eq!(old[at], rest);
            at += 1;
        }
        new += if sign == "-" { "" } else { rest };
    }
    new + &old[at..].concat()
}

#[test]
fn fuzz_a_removal_takes_one_barrier_and_its_diff_applies() {
    each_mutant(&KERNELS, |text| {
        let source = source(text);
        for edit in text.match_indices("sync").filter_map(|(at, _)| source.remove_barrier(at)) {
            let gone = &text[edit.range.clone()];
            assert_eq!(gone.split(['/']).next().unwrap().matches(';').count(), 1, "{gone:?}");
            let new = apply(text.as_bytes(), &[edit]);
            let diff = String::from_utf8(unified_diff(&source.path, text.as_bytes(), &new)).unwrap();
            assert_eq!(patched(text, &diff).as_bytes(), new);
        }
    });
}

/// Finds all code harmless, so that damaged text gets as far as it can.
struct AllHarmless(Macros);

impl Semantics for AllHarmless {
    fn effects(&self, _: &Source, function: Range<usize>) -> SourceEffects {
        function.map(|offset| (offset, Effect::Computes)).collect()
    }

    fn holds(&self, _: &Source, _: Claim) -> bool {
        true
    }

    fn macros(&self) -> &Macros {
        &self.0
    }
}

#[test]
fn fuzz_unseen_text_is_blamed_only_where_there_is_some() {
    each_mutant(&KERNELS, |text| {
        let source = Source::new(Path::new("k.cu").into(), text.into(), Expansion::default());
        let (macros, files) = (Macros::new([&source], []), [Source::with_all_arms(source.path.clone(), text.into())]);
        for site in source.sites([text.len() / 2]) {
            let blamed = source
                .diverges_in_other_builds(site.anchor(), &macros, true)
                .or(source.straddles_in_other_builds(&site));
            assert!(blamed.is_none() || text.contains('#'));
            let helper = source.helper_at(site.anchor(), &macros);
            assert!(helper.and_then(|helper| helper.divergent_call(&files, &|_| true)).is_none());
        }
    });
}

#[test]
fn fuzz_a_restructuring_keeps_its_braces_paired() {
    each_mutant(&KERNELS, |text| {
        let (source, old) = (source(text), text.as_bytes());
        let offsets = |word| Vec::from_iter(text.match_indices(word).map(|(at, _)| at).take(4));
        let (accesses, branches) = (offsets("["), [offsets("t <"), offsets("t >"), offsets("i <")].concat());
        let semantics = AllHarmless(Macros::new([&source], []));
        let opened =
            accesses.windows(2).map(|pair| Restructurer::with(&source, &semantics).open_gap(pair[1], pair[0], true));
        let barriers = offsets("sync").into_iter().map(SyncPoint::Barrier);
        let hoisted = barriers.flat_map(|point| {
            [Restructurer::new(&source), Restructurer::with(&source, &semantics)]
                .map(|mut it| it.hoist(point, &branches, &[point]))
        });
        for change in opened.chain(hoisted).flatten() {
            let new = apply(old, &[change.edit]);
            assert_eq!(count(&new, b'{') + count(old, b'}'), count(&new, b'}') + count(old, b'{'));
        }
    });
}

#[test]
fn fuzz_a_comment_is_read_or_pointed_at() {
    let samples = [
        "// cufix: requires n % 16 == 0 && (n > 4 ==> !(n & 0x1f))\n__global__ void k(int n) {}\n",
        "void f() {\n  /* cufix: ignore[data-race, benign-race] why */ g();\n  // cufix: keep\n  __syncthreads();\n}",
    ];
    each_mutant(&samples, |text| {
        let lines = match source(text).comments() {
            Ok(comments) => comments.iter().map(|comment| comment.line).collect(),
            Err(bad) => vec![bad.line],
        };
        assert!(lines.len() <= text.matches("cufix:").count());
        assert!(lines.iter().all(|&line| text.split('\n').nth(line as usize - 1).unwrap().contains("cufix:")));
    });
}

#[test]
fn fuzz_a_condition_is_true_or_false() {
    let samples = ["n % 16 == 0 && (n > 4 ==> !(n & 0x1f))", "(n ? -n / 0 : ~n << 70) >= 1'000u || n - 1 ==> true"];
    each_mutant(&samples, |text| {
        let lookup = |name: &str| (name == "n").then_some((Expr::Var(VarId(0)), Ty::I32));
        if let Ok(condition) = parse_condition(text, &lookup) {
            assert!([0, 1, 48, 1 << 31].iter().all(|&n| condition.eval(&[n]) <= 1));
        }
    });
}

/// A fully parenthesised expression over `n` = 5, with its value.
fn expressions() -> impl Strategy<Value = (String, i64)> {
    type Operator = (&'static str, fn(i64, i64) -> i64);
    const OPERATORS: [Operator; 10] = [
        ("+", i64::wrapping_add),
        ("-", i64::wrapping_sub),
        ("*", i64::wrapping_mul),
        ("&", |a, b| a & b),
        ("^", |a, b| a ^ b),
        (">", |a, b| (a > b).into()),
        ("<=", |a, b| (a <= b).into()),
        ("!=", |a, b| (a != b).into()),
        ("||", |a, b| (a != 0 || b != 0).into()),
        ("==>", |a, b| (a == 0 || b != 0).into()),
    ];
    let literal = (0..i64::MAX, 0..63, 0..4usize).prop_map(|(bits, shift, radix)| {
        let value = bits >> shift;
        (
            [format!("{value}"), format!("{value:#x}"), format!("0{value:o}"), format!("{value:#b}")][radix].clone(),
            value,
        )
    });
    prop_oneof![Just(("n".to_owned(), 5)), literal].prop_recursive(5, 32, 2, |inner| {
        let parts = (inner.clone(), select(&OPERATORS[..]), inner);
        parts.prop_map(|((left, a), (sign, apply), (right, b))| (format!("({left} {sign} {right})"), apply(a, b)))
    })
}

#[test]
fn fuzz_a_condition_computes_in_signed_64_bit_numbers() {
    for_all(expressions(), |(text, value)| {
        let lookup = |_: &str| Some((Expr::Var(VarId(0)), Ty::I32));
        assert_eq!(parse_condition(&format!("{text} == {value}"), &lookup).unwrap().eval(&[5]), 1);
    });
}
