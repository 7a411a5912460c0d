//! Compiler flags in nvcc's or clang's spelling, cut down to the few that cannot do harm.
//!
//! A repository's flags could load a plugin or write a file, so nothing is passed on as it was given:
//! each known flag is read into a field, and all others are dropped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

const MAX_NESTED_FILES: usize = 8;

/// Flags whose value is the next word and must not be read as a flag or a file.
const DROPPED_WITH_VALUE: [&str; 25] = [
    "-o",
    "-x",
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
    "--default-stream",
    "--output-file",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub includes: Vec<PathBuf>,
    pub system_includes: Vec<PathBuf>,
    pub forced_includes: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE` with `true` to define; `NAME` with `false` to undefine.
    pub macros: Vec<(String, bool)>,
    pub standard: Option<String>,
    /// The number in `sm_80`, with any letter after it.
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
    /// `folder` is what relative paths start from.
    pub fn read(&mut self, words: &[String], folder: &Path) -> Result<(), DatabaseError> {
        self.read_nested(words, folder, 0)
    }

    fn read_nested(&mut self, words: &[String], folder: &Path, depth: usize) -> Result<(), DatabaseError> {
        let mut words = words.iter().map(String::as_str).peekable();
        while let Some(word) = words.next() {
            if DROPPED_WITH_VALUE.contains(&word) {
                words.next_if(|value| word != "-Werror" || !value.starts_with('-'));
                continue;
            }
            // Takes `-name value`, `-name=value`, and for one-letter and `-isystem` flags `-namevalue`.
            let mut value = |names: &[&str]| {
                names.iter().find_map(|name| match word.strip_prefix(name)? {
                    "" => words.next(),
                    rest => rest.strip_prefix('=').or(Some(rest).filter(|_| name.len() == 2 || *name == "-isystem")),
                })
            };
            let paths = |list: &str| list.split(',').map(|path| folder.join(path)).collect::<Vec<_>>();
            if let Some(list) = value(&["-I", "--include-path", "-iquote"]) {
                self.includes.extend(paths(list));
            } else if let Some(list) = value(&["-isystem", "--system-include", "-idirafter"]) {
                self.system_includes.extend(paths(list));
            } else if let Some(file) = value(&["-include", "--pre-include"]) {
                self.forced_includes.push(Some(folder.join(file)).filter(|path| path.exists()).unwrap_or(file.into()));
            } else if let Some(definition) = value(&["-D", "--define-macro"]) {
                self.macros.push((definition.to_owned(), true));
            } else if let Some(name) = value(&["-U", "--undefine-macro"]) {
                self.macros.push((name.to_owned(), false));
            } else if let Some(standard) = value(&["-std", "--std"]) {
                self.standard = Some(standard.to_owned()).filter(|name| name.contains("++"));
            } else if let Some(target) = value(&[
                "-arch",
                "--gpu-architecture",
                "--cuda-gpu-arch",
                "--offload-arch",
                "-gencode",
                "--generate-code",
            ]) {
                self.raise_arch(target);
            } else if let Some(list) = value(&["-Xcompiler", "--compiler-options"]) {
                // nvcc preprocesses device code with the host compiler, so its macros and folders count.
                let host: Vec<String> = list.split([',', ' ']).map(str::to_owned).collect();
                self.read_nested(
                    &host
                        .into_iter()
                        .filter(|word| word.starts_with("-D") || word.starts_with("-I"))
                        .collect::<Vec<_>>(),
                    folder,
                    depth,
                )?;
            } else if let Some(list) = value(&["--options-file", "-optf"]).or(word.strip_prefix('@')) {
                for path in paths(list) {
                    self.read_nested(&options_file(&path, depth)?, folder, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    /// The number of `sm_80`, `compute_90a` or `arch=compute_80,code=sm_80`.
    pub fn arch_number(target: &str) -> Option<&str> {
        let (_, rest) = target.split_once("compute_").or_else(|| target.split_once("sm_"))?;
        let number = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        number.starts_with(|c: char| c.is_ascii_digit()).then_some(number)
    }

    /// Of several targets the newest is analysed.
    fn raise_arch(&mut self, target: &str) {
        let rank = |number: &str| number.trim_end_matches(char::is_alphabetic).parse::<u32>().unwrap_or(0);
        if let Some(number) =
            Flags::arch_number(target).filter(|new| self.arch.as_ref().is_none_or(|old| rank(new) > rank(old)))
        {
            self.arch = Some(number.to_owned());
        }
    }

    /// What [`Flags::read`] makes these flags from. Instantiations have no flag.
    pub fn words(&self) -> Vec<String> {
        let lists = [("-I", &self.includes), ("-isystem", &self.system_includes), ("-include", &self.forced_includes)];
        let paths =
            lists.into_iter().flat_map(|(flag, paths)| paths.iter().map(move |it| (flag, it.display().to_string())));
        let macros = self.macros.iter().map(|(text, defined)| (if *defined { "-D" } else { "-U" }, text.clone()));
        let standard = self.standard.iter().map(|name| ("-std", name.clone()));
        let arch = self.arch.iter().map(|number| ("-arch", format!("sm_{number}")));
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

fn options_file(path: &Path, depth: usize) -> Result<Vec<String>, DatabaseError> {
    let fail = |problem: String| DatabaseError { path: path.to_owned(), problem };
    if depth >= MAX_NESTED_FILES {
        return Err(fail("options files include each other without end".to_owned()));
    }
    let text = crate::text::read_text(path).map_err(|error| fail(error.to_string()))?;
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
        if file.extension() != Some("cu".as_ref()) && !words.as_deref().is_some_and(names_cuda) {
            continue;
        }
        let (known, mut flags) = (database.entry(file).or_default(), Flags::default());
        let words =
            words.ok_or_else(|| fail(format!("the entry for {} has no readable command", entry.file.display())));
        match words.and_then(|words| flags.read(&words, &folder)) {
            Err(error) => known.broken = Some(error),
            Ok(()) if known.flags.contains(&flags) => {}
            Ok(()) => known.flags.push(flags),
        }
    }
    Ok(database)
}

/// As [`read_entries`], with only the first entry of each file.
pub fn read_database(path: &Path) -> Result<BTreeMap<PathBuf, Flags>, DatabaseError> {
    let first = |entries: Entries| entries.broken.map_or(Ok(entries.flags.into_iter().next().unwrap_or_default()), Err);
    read_entries(path)?.into_iter().map(|(file, entries)| Ok((file, first(entries)?))).collect()
}

/// `-x cu`, in any spelling.
fn names_cuda(words: &[String]) -> bool {
    words.iter().enumerate().any(|(at, word)| {
        let language = word.strip_prefix("--x").or(word.strip_prefix("-x")).map(|rest| rest.trim_start_matches('='));
        let language =
            language.and_then(|rest| if rest.is_empty() { Some(&words.get(at + 1)?[..]) } else { Some(rest) });
        matches!(language, Some("cu" | "cuda"))
    })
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
            assert!(flags.macros.iter().all(|(text, _)| line.contains(text)));
        }
    }
}
