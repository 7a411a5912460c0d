//! Compiler flags in nvcc's or clang's spelling, cut down to the few that cannot do harm.
//!
//! A repository's flags could load a plugin or write a file, so nothing is passed on as it was given:
//! each known flag is read into a field, and all others are dropped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::amd;
use crate::arch::Arch;

const MAX_NESTED_FILES: usize = 8;

/// Flags whose value is the next word and must not be read as a flag or a file.
const DROPPED_WITH_VALUE: [&str; 25] = [
    "-o",
    "-x",
    "--x",
    "-ccbin",
    "--compiler-bindir",
    "-Xclang",
    "-Xptxas",
    "--ptxas-options",
    "-Xlinker",
    "-Xnvlink",
    "-Xcudafe",
    "-Xfatbin",
    "-Xarchive",
    "-mllvm",
    "-MF",
    "-MT",
    "-MQ",
    "-L",
    "-l",
    "-odir",
    "-maxrregcount",
    "--threads",
    "-t",
    "-Werror",
    "--output-file",
];

/// The flags without a value that make nvcc or its host compiler define a macro.
const IMPLIED_MACROS: [(&[&str], &str); 5] = [
    (&["-mwavefrontsize64"], amd::WIDE_WAVEFRONTS),
    (&["-dc", "--device-c", "-fgpu-rdc", "-fcuda-rdc"], RELOCATABLE),
    (&["-ewp", "--extensible-whole-program"], "__CUDACC_EWP__"),
    (&["-G", "--device-debug"], "__CUDACC_DEBUG__"),
    (&["-fopenmp"], "_OPENMP=201511"),
];
const RELOCATABLE: &str = "__CUDACC_RDC__";
const ARCH_FLAGS: [&str; 7] = [
    "--amdgpu-target",
    "-arch",
    "--gpu-architecture",
    "--cuda-gpu-arch",
    "--offload-arch",
    "-gencode",
    "--generate-code",
];
/// The newest architecture that `-arch=all` is taken to hold.
const NEWEST_MAJOR: &str = "sm_120";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub includes: Vec<PathBuf>,
    pub system_includes: Vec<PathBuf>,
    pub forced_includes: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE` with `true` to define; `NAME` with `false` to undefine.
    pub macros: Vec<(String, bool)>,
    pub standard: Option<String>,
    /// The number in `sm_80`, with any letter after it, or the whole of a name such as `gfx90a`.
    pub arch: Option<String>,
    /// Template instantiations to add at the end of the file.
    pub instantiations: Vec<String>,
    /// Uninitialised locals stay arbitrary, and accesses are marked, for the verifier.
    pub shows_undefined: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct DatabaseError {
    pub path: PathBuf,
    pub problem: String,
}

impl Flags {
    /// `folder` is what relative paths start from. An options file that cannot be read is an error, and the other flags
    /// are read all the same.
    pub fn read(&mut self, words: &[String], folder: &Path) -> Result<(), DatabaseError> {
        let (words, problem) = with_options_files(words, folder);
        let is_hip = names_hip(&words);
        self.read_words(&words, folder, !is_hip && !runs(&words, "clang"));
        let names_platform = self.macros.iter().any(|(text, _)| text.starts_with("__HIP_PLATFORM_"));
        self.macros.extend((is_hip && !names_platform).then(|| (amd::PLATFORM.to_owned(), true)));
        problem.map_or(Ok(()), Err)
    }

    /// Only nvcc reads `-D` as a list.
    fn read_words(&mut self, words: &[String], folder: &Path, has_lists: bool) {
        let mut words = words.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            if DROPPED_WITH_VALUE.contains(&word) {
                words.next_if(|value| word != "-Werror" || !value.starts_with('-'));
                continue;
            }
            let mut value = |names: &[&str]| value_of(word, names, &mut words);
            let paths = |list: &str| Vec::from_iter(items(list).iter().map(|path| folder.join(path)));
            let definitions = |list: &str| if has_lists { definitions(list) } else { vec![list.to_owned()] };
            if let Some(list) = value(&["-I", "--include-path", "-iquote"]) {
                self.includes.extend(paths(list));
            } else if let Some(list) = value(&["-isystem", "--system-include", "-idirafter"]) {
                self.system_includes.extend(paths(list));
            } else if let Some(list) = value(&["-include", "--include", "--pre-include"]) {
                let found = |file: String| Some(folder.join(&file)).filter(|it| it.exists()).unwrap_or(file.into());
                self.forced_includes.extend(items(list).into_iter().map(found));
            } else if let Some(list) = value(&["-D", "--define-macro"]) {
                self.macros.extend(definitions(list).into_iter().map(|text| (text, true)));
            } else if let Some(list) = value(&["-U", "--undefine-macro"]) {
                self.macros.extend(definitions(list).into_iter().map(|name| (name, false)));
            } else if let Some(standard) = value(&["-std", "--std"]) {
                self.standard = Some(standard.to_owned()).filter(|name| name.contains("++"));
            } else if let Some(target) = value(&ARCH_FLAGS) {
                self.raise_arch(target);
            } else if let Some(choice) = value(&["-rdc", "--relocatable-device-code"]) {
                self.macros.retain(|(text, _)| text != RELOCATABLE);
                self.macros.extend((choice == "true").then(|| (RELOCATABLE.to_owned(), true)));
            } else if let Some(stream) = value(&["-default-stream", "--default-stream", "-fgpu-default-stream"]) {
                let per_thread = ("CUDA_API_PER_THREAD_DEFAULT_STREAM=1".to_owned(), true);
                self.macros.extend((stream == "per-thread").then_some(per_thread));
            } else if let Some(list) = value(&["-Xcompiler", "--compiler-options"]).or(word.strip_prefix("-Wp,")) {
                // nvcc preprocesses device code with the host compiler, so its macros and folders count.
                let host = items(list.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(list));
                let host = host.iter().flat_map(|item| item.split_whitespace()).map(str::to_owned);
                self.read_words(&Vec::from_iter(host), folder, false);
            } else if let Some((_, text)) = IMPLIED_MACROS.iter().find(|(names, _)| names.contains(&word)) {
                self.macros.push(((*text).to_owned(), true));
            }
        }
    }

    /// The number of `sm_80`, `compute_90a`, `lto_90` or `arch=compute_80,code=sm_80`, or the name in `gfx90a:xnack-`.
    pub fn arch_number(target: &str) -> Option<&str> {
        if let Some(start) = target.find(amd::PREFIX) {
            return target[start..].split(|c: char| !c.is_ascii_alphanumeric()).next();
        }
        let (_, rest) = ["compute_", "sm_", "lto_"].into_iter().find_map(|prefix| target.split_once(prefix))?;
        let number = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        number.starts_with(|c: char| c.is_ascii_digit()).then_some(number)
    }

    /// Fails for an AMD GPU that cufix does not know. `arch` is as [`Flags::arch_number`] gives it.
    pub fn check_arch(arch: &str) -> Result<(), String> {
        if arch.starts_with(amd::PREFIX) { amd::gpu(arch).map(|_| ()) } else { Ok(()) }
    }

    /// The name that [`Flags::arch_number`] gives `arch` for.
    pub fn arch_name(arch: &str) -> String {
        if arch.starts_with(amd::PREFIX) { arch.to_owned() } else { format!("sm_{arch}") }
    }

    /// Of several targets the newest is analysed; of AMD's, the newest of those with the widest wavefronts.
    fn raise_arch(&mut self, targets: &str) {
        let targets = if targets.starts_with("all") { NEWEST_MAJOR } else { targets };
        // `code=` only says what the code of `arch=` is assembled for.
        let listed = targets.split(',').filter(|it| !targets.contains("arch=") || it.contains("arch="));
        let known = self.arch.take();
        let numbers = listed.filter_map(Flags::arch_number).chain(known.as_deref());
        self.arch = numbers.max_by_key(|number| (amd::rank(number), Arch::new(number))).map(str::to_owned);
    }

    /// What [`Flags::read`] makes these flags from. Instantiations have no flag.
    pub fn words(&self) -> Vec<String> {
        let lists = [("-I", &self.includes), ("-isystem", &self.system_includes), ("-include", &self.forced_includes)];
        let paths =
            lists.into_iter().flat_map(|(flag, paths)| paths.iter().map(move |it| (flag, it.display().to_string())));
        let macros =
            self.macros.iter().map(|(text, defined)| (if *defined { "-D" } else { "-U" }, text.replace(',', "\\,")));
        let standard = self.standard.iter().map(|name| ("-std", name.clone()));
        let arch = self.arch.iter().map(|number| ("-arch", Flags::arch_name(number)));
        paths.chain(macros).chain(standard).chain(arch).flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }

    /// Adds flags that take precedence over these.
    pub fn overridden_by(mut self, other: &Flags) -> Flags {
        self.includes.splice(0..0, other.includes.iter().cloned());
        self.system_includes.splice(0..0, other.system_includes.iter().cloned());
        self.forced_includes.extend_from_slice(&other.forced_includes);
        self.macros.extend_from_slice(&other.macros);
        self.instantiations.extend_from_slice(&other.instantiations);
        Flags { standard: other.standard.clone().or(self.standard), arch: other.arch.clone().or(self.arch), ..self }
    }
}

/// Takes `-name value`, `-name=value`, and for one-letter and `-isystem` flags `-namevalue`.
fn value_of<'a>(word: &'a str, names: &[&str], rest: &mut impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.iter().find_map(|name| match word.strip_prefix(name)? {
        "" => rest.next(),
        joined => joined.strip_prefix('=').or(Some(joined).filter(|_| name.len() == 2 || *name == "-isystem")),
    })
}

/// The items of one of nvcc's lists. A comma after a backslash or in double quotes parts none.
fn items(list: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    for letter in list.chars() {
        match letter {
            ',' if item.ends_with('\\') => item.replace_range(item.len() - 1.., ","),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(letter),
        }
        is_quoted ^= letter == '"';
    }
    items.push(item);
    items
}

/// What nvcc would refuse as a list, such as `F(a,b)=a` or `DIMS=1,2`, is one definition in clang's spelling.
fn definitions(list: &str) -> Vec<String> {
    let is_definition = |item: &String| {
        let head = item.split('=').next().unwrap_or_default();
        let name = head.split_once('(').filter(|_| head.ends_with(')')).map_or(head, |(name, _)| name);
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
    };
    let mut items = items(list.strip_suffix(',').filter(|rest| !rest.ends_with('\\')).unwrap_or(list));
    if !items.iter().all(is_definition) {
        items = vec![list.replace("\\,", ",")];
    }
    items
}

/// The words with those of each options file in its place, and the first file that could not be read.
fn with_options_files(words: &[String], folder: &Path) -> (Vec<String>, Option<DatabaseError>) {
    fn expand(words: &[String], folder: &Path, depth: usize, all: &mut (Vec<String>, Option<DatabaseError>)) {
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let Some(list) = value_of(word, &["--options-file", "-optf"], &mut words).or(word.strip_prefix('@')) else {
                all.0.push(word.to_owned());
                continue;
            };
            for name in items(list) {
                match options_file(&folder.join(name), depth) {
                    // After a problem no nested file is followed, as a ring of files could take very long.
                    Ok(_) if depth > 0 && all.1.is_some() => {}
                    Ok(inner) => expand(&inner, folder, depth + 1, all),
                    Err(error) => _ = all.1.get_or_insert(error),
                }
            }
        }
    }
    let mut all = (Vec::new(), None);
    expand(words, folder, 0, &mut all);
    all
}

fn options_file(path: &Path, depth: usize) -> Result<Vec<String>, DatabaseError> {
    let fail = |problem: String| DatabaseError { path: path.to_owned(), problem };
    if depth >= MAX_NESTED_FILES {
        return Err(fail("options files include each other without end".to_owned()));
    }
    let text = crate::text::read_text(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => fail(format!("{error}; configure the build again to have it written")),
        _ => fail(error.to_string()),
    })?;
    shlex::split(&text.replace('\r', "")).ok_or_else(|| fail("a quotation is not closed".to_owned()))
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// The ways in which a build compiles one file. An entry that cannot be read costs only its own file.
#[derive(Debug, Default)]
pub struct Entries {
    /// In the database's order, without repeats.
    pub flags: Vec<Flags>,
    pub broken: Option<DatabaseError>,
}

/// The entries of each CUDA file in a `compile_commands.json`, by its canonical path.
pub fn read_entries(path: &Path) -> Result<BTreeMap<PathBuf, Entries>, DatabaseError> {
    let fail = |problem: String| DatabaseError { path: path.to_owned(), problem };
    let text = crate::text::read_text(path).map_err(|error| fail(error.to_string()))?;
    let entries: Vec<Entry> = serde_json::from_str(&text).map_err(|error| fail(error.to_string()))?;
    let mut database = BTreeMap::<_, Entries>::new();
    for entry in entries {
        let folder = path.parent().unwrap_or(Path::new("")).join(&entry.directory);
        let Ok(file) = folder.join(&entry.file).canonicalize() else { continue };
        let words = entry.arguments.or_else(|| shlex::split(entry.command.as_deref()?));
        let is_gpu_file = file.extension().is_some_and(|it| it == "cu" || it == "hip");
        if !is_gpu_file && !words.as_deref().is_some_and(|it| names_cuda(it, &folder)) {
            continue;
        }
        let (known, mut flags) = (database.entry(file).or_default(), Flags::default());
        let Some(words) = words else {
            known.broken = Some(fail(format!("the entry for {} has no readable command", entry.file.display())));
            continue;
        };
        if let Err(error) = flags.read(&words, &folder) {
            known.broken = Some(error);
        }
        if !known.flags.contains(&flags) {
            known.flags.push(flags);
        }
    }
    Ok(database)
}

/// As [`read_entries`], with only the first entry of each file.
pub fn read_database(path: &Path) -> Result<BTreeMap<PathBuf, Flags>, DatabaseError> {
    let first = |entries: Entries| entries.broken.map_or(Ok(entries.flags.into_iter().next().unwrap_or_default()), Err);
    read_entries(path)?.into_iter().map(|(file, entries)| Ok((file, first(entries)?))).collect()
}

/// `-x cu` in any spelling, or a command that compiles HIP.
fn names_cuda(words: &[String], folder: &Path) -> bool {
    let (words, _) = with_options_files(words, folder);
    names_hip(&words) || languages(&words).any(|language| matches!(language, "cu" | "cuda"))
}

/// hipcc takes C++ files for HIP, unless it is told otherwise.
fn names_hip(words: &[String]) -> bool {
    let is_c = words.iter().any(|word| word.ends_with(".c"));
    languages(words).last().map_or(runs(words, "hipcc") && !is_c, |language| language == "hip")
}

fn languages(words: &[String]) -> impl Iterator<Item = &str> {
    let mut words = words.iter().map(String::as_str);
    std::iter::from_fn(move || Some(value_of(words.next()?, &["-x", "--x", "--language"], &mut words))).flatten()
}

/// Whether the name of the command's program holds this text.
fn runs(words: &[String], program: &str) -> bool {
    let name = words.first().filter(|word| !word.starts_with('-')).and_then(|word| word.rsplit('/').next());
    name.is_some_and(|name| name.contains(program))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Flags {
        let mut flags = Flags::default();
        flags.read(&shlex::split(line).unwrap(), Path::new("base")).unwrap();
        flags
    }

    #[test]
    fn nvcc_spellings_are_read() {
        let flags = read(
            "nvcc -ccbin g++ -Ia,b -isystem=/s -D X=1 -UY --std=c++20 -gencode arch=compute_75,code=sm_75 \
             --generate-code=arch=compute_90a,code=[sm_90a] -arch=sm_80 -Xcompiler=-fPIC,-DHOST,-fsanitize=address",
        );
        assert_eq!(flags.includes, [Path::new("base/a"), Path::new("base/b")]);
        assert_eq!(flags.system_includes, [Path::new("/s")]);
        assert_eq!(flags.macros, [("X=1".into(), true), ("Y".into(), false), ("HOST".into(), true)]);
        assert_eq!((flags.standard.as_deref(), flags.arch.as_deref()), (Some("c++20"), Some("90a")));
    }

    #[test]
    fn definitions_come_in_lists() {
        for (line, expected) in [
            ("-DA=1,B -UC,D", "A=1 B C D"),
            (r#"'-DA=x\,y,B' '-DS="x,y",T' '-Xcompiler=-DH=1\,2'"#, r#"A=x,y B S="x,y" T H=1,2"#),
            ("'-DF(a,b)=a' -DDIMS=1,2 '-DT=pair<a,b>'", "F(a,b)=a DIMS=1,2 T=pair<a,b>"),
            ("/usr/bin/clang++ -DNAMES=x,y", "NAMES=x,y"),
            ("-dc -rdc false -G -Xcompiler -fopenmp -Wp,-DP", "__CUDACC_DEBUG__ _OPENMP=201511 P"),
            ("--relocatable-device-code=true", "__CUDACC_RDC__"),
        ] {
            let (flags, mut again) = (read(line), Flags::default());
            assert_eq!(Vec::from_iter(flags.macros.iter().map(|(text, _)| &text[..])).join(" "), expected);
            again.read(&flags.words(), Path::new("")).unwrap();
            assert_eq!(again, flags);
        }
    }

    #[test]
    fn the_newest_and_most_specific_architecture_wins() {
        for (line, expected) in [
            ("-arch=sm_90 -arch=sm_90a -arch=sm_89", "90a"),
            ("-gencode code=sm_86,arch=compute_80", "80"),
            ("--offload-arch=sm_70,sm_100f", "100f"),
            ("-arch=all-major", "120"),
            ("--offload-arch=gfx1100 --offload-arch=gfx942:xnack- --offload-arch=gfx90a", "gfx942"),
            ("--amdgpu-target=gfx1100,gfx1030", "gfx1100"),
        ] {
            assert_eq!(read(line).arch.as_deref(), Some(expected));
        }
    }

    #[test]
    fn an_absent_options_file_costs_only_its_own_flags() {
        let mut flags = Flags::default();
        assert!(flags.read(&["-DA", "@absent.rsp", "-DB"].map(str::to_owned), Path::new("base")).is_err());
        assert_eq!(flags, read("-DA -DB"));
    }

    #[test]
    fn each_spelling_of_the_language_is_read() {
        let names = |line: &str| names_cuda(&shlex::split(line).unwrap(), Path::new(""));
        assert!(["-x cu", "-xcu", "-x=cu", "--x cu", "--x=cu", "-xcuda", "--language=cuda"].into_iter().all(names));
        assert!(["clang++ -x hip k.cpp", "/opt/bin/hipcc -c k.cpp"].into_iter().all(names));
        assert!(!["-x c++ -o cu", "hipcc -x c++ -c k.cpp", "hipcc -c k.c"].into_iter().any(names));
    }

    #[test]
    fn flags_that_could_run_or_write_anything_are_dropped() {
        let line = "-fplugin=evil.so -Xclang -load -Xclang evil.so -o -Iout -MF deps -save-temps -include-pch x -B/tmp";
        assert_eq!(read(line), Flags::default());
    }

    const SAMPLES: [&str; 3] = [
        "nvcc -ccbin g++ -Ia,b -isystem=/s -D X=1 -UY --std=c++20 -gencode arch=compute_75,code=sm_75",
        "-Xcompiler=-fPIC,-DHOST,-Ihost -Werror all -include first.h --options-file absent.rsp @absent -arch=sm_90a",
        "-fplugin=evil.so -Xclang -load -o out -MF deps --compiler-options -D --pre-include=a -std c++17",
    ];

    proptest::proptest! {
        #![proptest_config(crate::fuzz::config())]

        #[test]
        fn fuzz_only_plain_values_are_passed_on(line in crate::fuzz::damaged(&SAMPLES)) {
            let (words, mut flags) = (Vec::from_iter(line.split(' ').map(str::to_owned)), Flags::default());
            if let Err(error) = flags.read(&words, Path::new("base")) {
                assert!(line.contains(['@']) || line.contains("-opt"), "{error}");
            }
            assert!(flags.arch.iter().all(|arch| arch.chars().all(|letter| letter.is_ascii_alphanumeric())));
            assert!(flags.includes.iter().all(|folder| folder.starts_with("base") || folder.is_absolute()));
            let given = line.replace("\\,", ",");
            assert!(flags.macros.iter().all(|(text, _)| given.contains(text) || text.starts_with("__")));
        }
    }
}
