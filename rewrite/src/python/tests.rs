use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{PythonFile, Unwritable};

fn read(code: &str) -> PythonFile {
    PythonFile::read(code.into(), "/project/model.py")
}

/// Each source without the launches that follow it.
fn sources(code: &str) -> Vec<String> {
    let file = read(code);
    assert_eq!(file.left_out, [], "{code}");
    let texts = file.sources.iter().map(|source| String::from_utf8_lossy(source.bytes()).into_owned());
    texts.map(|text| text.split("template <class>").next().unwrap().trim().to_owned()).collect()
}

/// From each launch's first condition to its arguments.
fn launches(code: &str) -> Vec<String> {
    let text = String::from_utf8(read(code).sources[0].bytes().to_vec()).unwrap();
    let bodies = text.lines().filter_map(|line| line.split_once("rest) { ")?.1.split_once("rest...);"));
    bodies.map(|(body, _)| body.to_owned()).collect()
}

/// Replaces text in each source that has it.
fn patch(code: &str, old: &str, new: &str) -> Result<String, Unwritable> {
    let file = read(code);
    let texts = file.sources.iter().map(|it| String::from_utf8_lossy(it.bytes()).into_owned()).enumerate();
    let texts = Vec::from_iter(texts.filter(|(_, it)| it.contains(old)).map(|(at, it)| (at, it.replacen(old, new, 1))));
    assert!(!texts.is_empty());
    let (text, refused) = file.patched(&BTreeMap::from_iter(texts.iter().map(|(at, it)| (*at, it.as_bytes()))));
    refused.into_values().next().map_or(Ok(String::from_utf8(text).unwrap()), Err)
}

#[test]
fn each_way_of_making_a_string_is_followed() {
    for (expression, text) in [
        (r#""a\tb\x41\101\u0041\q\"""#, "a\tbAAA\\q\""),
        (r"r'a\nb\\'", r"a\nb\\"),
        ("'''a\\\nb\r\nc'''", "ab\nc"),
        ("('a' \"b\"  # why\n 'c')", "abc"),
        ("'a' \\\n 'b'", "ab"),
        ("T + ' x[' + str(N * 2) + ']'", "float x[32]"),
        ("f'{{{N + 1:03d}}}'", "{017}"),
        (r"rf'\{N}{0.5}f'", r"\160.5f"),
        ("'%s x[%i] %% %.1f' % (T, N, 2)", "float x[16] % 2.0"),
        ("'%(N)d' % locals()", "16"),
        ("'{} {n} {{{0}}}'.format(T, n=-7 // 2)", "float -4 {float}"),
        ("string.Template('$T ${n}$$').substitute({'T': T}, n=N)", "float 16$"),
        ("jinja2.Template('{ {{ n }} }').render(n=N)", "{ 16 }"),
        ("textwrap.dedent('  TYPE a  ').strip().replace('TYPE', T)", "float a"),
        ("';'.join(f'a{i}' for i in range(3) if i != 1)", "a0;a2"),
        ("''.join(a + b for a in ['x', 'y'] for b in ('1', '2'))", "x1x2y1y2"),
        ("{'a': 'one', 'b': 'two'}['b'][1:]", "wo"),
        ("open(os.path.join(os.path.dirname(__file__), 'k.cu')).read()", "#include \"/project/k.cu\""),
        ("(Path(__file__).parent / 'k.cu').read_text()", "#include \"/project/k.cu\""),
    ] {
        assert_eq!(sources(&format!("N, T = 16, 'float'\nSourceModule({expression})\n")), [text]);
    }
}

#[test]
fn values_pass_through_functions_classes_and_loops() {
    let wrapper = "from torch.utils.cpp_extension import load_inline as build\n\
                   def load(name, *texts): return build(name, '', list(texts), no_implicit_headers=True)\n\
                   def main():\n  load('x', 'a', 'b')\n  load('y', 'c')\n";
    assert_eq!(sources(wrapper), ["a\nb", "c"]);
    let class = "class Op:\n  CODE = 'n%d'\n  def __init__(self, n=4): self.n = n\n  \
                 def kernel(self): return self.xp.RawKernel(self.CODE % self.n, 'k')\n";
    assert_eq!(sources(class), ["n4"]);
    let loops =
        "code, n = '', 1\nwhile n < 5: n *= 2\nfor t in ('a', 'b'):\n  code += t\n  SourceModule(code + str(n))\n";
    assert_eq!(sources(loops), ["a8", "ab8"]);
}

#[test]
fn each_arm_of_an_open_branch_gives_a_source_and_arms_do_not_mix() {
    let code = "def build(wide):\n  t = 'double' if wide else 'float'\n  size = 4\n  if wide:\n    size = 8\n  \
                return SourceModule(f'{t} {size}')\n";
    assert_eq!(sources(code), ["double 8", "float 4"]);
    let early = "def name(t):\n  if t == np.int8: return 'char'\n  if t != np.int32: raise TypeError()\n  return 'int'\n\
                 def build(t): return RawModule(code=name(t) + {np.int8: '1', np.int32: '4'}[t])\n";
    assert_eq!(sources(early), ["char1", "int4"]);
}

#[test]
fn a_kernel_is_followed_through_a_cache() {
    for body in [
        "try:\n    return CACHE[key]\n  except KeyError:\n    CACHE[key] = RawKernel('k', 'k')\n    return CACHE[key]",
        "if key not in CACHE:\n    CACHE[key] = RawKernel('k', 'k')\n  return CACHE[key]",
        "global K\n  if K is None: K = RawKernel('k', 'k')\n  return K",
    ] {
        let code =
            format!("CACHE, K = {{}}, None\ndef get(key):\n  {body}\ndef run(x): get(x.dtype)((1,), (32,), ())\n");
        assert_eq!(launches(&code), ["k<<<dim3(1), dim3(32), 0>>>("], "{body}");
    }
}

#[test]
fn a_cached_kernel_is_not_launched_with_the_block_of_another_key() {
    let code = "CACHE = {}\ndef get(n):\n  t = 32 if n > 9 else 64\n  \
                if (t, n) not in CACHE: CACHE[(t, n)] = RawKernel(f'k {t}', 'k')\n  return CACHE[(t, n)], t\n\
                def run(a, b):\n  for n in (a, b):\n    k, t = get(n)\n    k((1,), (t,), ())\n";
    let all = launches(code);
    assert!(!all.is_empty() && all.iter().all(|launch| launch.contains("dim3(32)")), "{all:?}");
}

#[test]
fn a_power_of_two_stays_tied_to_its_exponent() {
    let code = "def run(level): RawKernel('k', 'k')((2 ** level,), (1,), (level,))";
    assert_eq!(launches(code), ["k<<<dim3((1 << level_0)), dim3(1), 0>>>((cufix_0)(level_0), "]);
}

#[test]
fn what_is_not_known_is_left_out_by_name() {
    for (code, why) in [
        ("def f(n):\n  SourceModule('x[%d]' % (n + 1))", "`n` (line 1)"),
        ("from other import CODE\nSourceModule('a' + CODE)", "`CODE` (line 2)"),
        ("from other import CODE\nRawModule(code=CODE)", "`CODE` (line 2)"),
        ("code = 'a'\nfor line in lines():\n  code += 'b'\nSourceModule(code)", "`line` (line 2)"),
        ("parts = ['a']\nparts.insert(0, 'b')\nSourceModule(''.join(parts))", "`parts.insert(0, 'b')` (line 2)"),
        ("SourceModule(open('k.cu').read() % 3)", "`open('k.cu').read() % 3` (line 1)"),
        ("SourceModule(Template('{% if a %}').render(a=1))", "`Template("),
        ("S\0o\0u\0r\0", "UTF-16"),
        ("import a # b\rSourceModule('a')", "carriage return"),
        ("if False:\n  SourceModule('a')", "not reached"),
        ("SourceModule('a', , 'b')", "does not parse"),
        ("a = 'x' * 999\na *= 999\na *= 999\nSourceModule(a)", "too many steps"),
    ] {
        let file = read(code);
        assert!(file.left_out.iter().any(|(_, own)| own.contains(why)), "{code}: {:?}", file.left_out);
    }
}

#[test]
fn flags_and_instantiations_come_from_the_call() {
    let file = read(
        "o = ['-DA']\no.append(f'-DB={2}')\nRawModule(code='a', options=(*o, flag()), name_expressions=['k<int>'])",
    );
    let source = &file.sources[0];
    assert_eq!((source.options.join(" "), source.instantiations.concat()), ("-DA -DB=2".into(), "k<int>".into()));
    assert!(source.unknown_option.as_ref().unwrap().contains("flag()") && !source.is_constant);
    assert!(read("RawKernel('a' + 'b', 'k')").sources[0].is_constant);
    assert!(!read("RawKernel('a%d' % 1, 'k')").sources[0].is_constant);
}

#[test]
fn a_launch_keeps_its_relations_and_conditions() {
    let cupy = "k = RawKernel('k', 'k')\ndef run(x, n):\n  assert n % 4 == 0\n  \
                k((math.ceil(n / 64),), (64, 2), (x, x, np.int32(n)), shared_mem=64 * 4)\n";
    let launch =
        "if (((n_0 % 4) == 0)) k<<<dim3(((n_0 + 63) / 64)), dim3(64, 2), 256>>>(x_1, (cufix_1)(x_1), (cufix_2)(n_0), ";
    assert_eq!(launches(cupy), [launch]);
    let pycuda = "k = SourceModule('k').get_function('k').prepare('i')\n\
                  def run(n): k.prepared_call((-(-n // 8), 1), (8 if n > 9 else 4, 1, 1), shared_size=n.itemsize)\n";
    let [large, small] = &launches(pycuda)[..] else { panic!("{:?}", launches(pycuda)) };
    assert_eq!(large, "if ((n_0 > 9)) k<<<dim3(((n_0 + 8 - 1) / 8), 1), dim3(8, 1, 1), shared_1>>>(");
    assert!(small.starts_with("if (!(n_0 > 9))") && small.contains("dim3(4, 1, 1)"));
}

#[test]
fn a_patch_is_spelt_as_its_literal_needs() {
    let new = "if (a % 2) { f(\"$\\n\"); }\nb;";
    for (before, after) in [
        ("'''a;\nb;'''", "'''a;\nif (a % 2) { f(\"$\\\\n\"); }\nb;'''"),
        ("r'''a;\r\nb;'''", "r'''a;\r\nif (a % 2) { f(\"$\\n\"); }\r\nb;'''"),
        ("\"a;\\nb;\"", "\"a;\\nif (a % 2) { f(\\\"$\\\\n\\\"); }\\nb;\""),
        ("rf'''{7};\nb;'''", "rf'''{7};\nif (a % 2) {{ f(\"$\\n\"); }}\nb;'''"),
        ("r'''%d;\nb;''' % 7", "r'''%d;\nif (a %% 2) { f(\"$\\n\"); }\nb;''' % 7"),
        (
            "Template(r'''$n;\nb;''').substitute(n=7)",
            "Template(r'''$n;\nif (a % 2) { f(\"$$\\n\"); }\nb;''').substitute(n=7)",
        ),
        ("\n  'a;\\n'\n  'b;'", "\n  'a;\\n'\n  'if (a % 2) { f(\"$\\\\n\"); }\\n'\n  'b;'"),
    ] {
        assert_eq!(patch(&format!("SourceModule({before})"), "b;", new), Ok(format!("SourceModule({after})")));
    }
    let indented = patch("SourceModule(f'''a;\nx[{7}] = 1;\n''')", "x[7] = 1;", "{\n  x[7] = 1;\n}");
    assert_eq!(indented.unwrap(), "SourceModule(f'''a;\n{{\n  x[{7}] = 1;\n}}\n''')");
}

#[test]
fn a_patch_that_python_would_read_otherwise_is_refused() {
    assert_eq!(patch("SourceModule('''if (t < %d) a;\nb;''' % 32)", "b;", "if (t < 32) b;"), Err(Unwritable::Filled));
    assert_eq!(patch("SourceModule(r'a; b;')", "b;", "\nb;"), Err(Unwritable::Misread));
    // The second source has the literal too, and needs no patch.
    let shared = "a = 'x;\\n'\nSourceModule(a + 'y;')\nSourceModule(a + 'z;')";
    assert_eq!(patch(shared, "x;\ny;", "w;\nx;\ny;"), Err(Unwritable::Misread));
    assert_eq!(patch(shared, "x;", "w;\nx;"), Ok(shared.replace("'x;", "'w;\\nx;")));
}

#[test]
fn deep_and_endless_code_ends() {
    let deep = format!("SourceModule({}'a'{})", "(".repeat(5000), ")".repeat(5000));
    let calls = (0..40).map(|at| format!("def f{at}(x): return f{0}(x) + f{0}(x)\n", at + 1));
    let doubling = format!("a = [1]\n{}SourceModule(a)", "a = [a, a]\n".repeat(200));
    for code in [deep, String::from_iter(calls) + "SourceModule(f0('a'))", doubling] {
        assert!(!read(&code).left_out.is_empty());
    }
}

const PIECES: [&str; 40] = [
    "SourceModule(",
    "RawKernel(",
    "load_inline(",
    ")",
    "(",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "\n",
    "\n  ",
    "a",
    "b",
    " = ",
    " + ",
    " % ",
    " * ",
    "-1",
    "9",
    "'%s{}'",
    "f'{a}\\\\'",
    "'''",
    "\"",
    "\\",
    ".format(",
    ".append(",
    "if ",
    " else ",
    "for a in ",
    "while ",
    "def f(",
    "class a",
    "return ",
    "lambda ",
    "*",
    ".get_function('a')",
    "block=",
    "é",
];

proptest! {
    #[test]
    fn damaged_code_is_read_and_an_empty_patch_changes_nothing(pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..40)) {
        let file = read(&pieces.concat());
        let texts = BTreeMap::from_iter(file.sources.iter().map(|source| source.bytes()).enumerate());
        prop_assert_eq!(file.patched(&texts), (file.text.bytes.clone(), BTreeMap::new()));
    }
}
