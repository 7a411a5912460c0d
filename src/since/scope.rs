//! Which files of a run the change can affect. Paths are as the report spells them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cufix_frontend::{Flags, display_path};

use super::changes::Changes;
use super::graph::{Graph, real};
use super::links;
use crate::cli::options::{Build, Check};
use crate::project::builds::{DATABASE, Project, database_of};
use crate::project::extracts::is_python;
use crate::project::includes::Paths;
use crate::project::inputs::{self, Inputs};
use crate::project::settings;

pub struct Scope {
    pub changes: Changes,
    /// The real paths that each file may read. The keys are the files that are compiled alone, or were until deleted.
    reads: BTreeMap<Arc<Path>, Paths>,
    /// The files that have to be analysed together.
    groups: Vec<Paths>,
    /// The groups that the change can affect.
    pub affected: Vec<Paths>,
    pub warnings: Vec<String>,
    /// Whether each `--kernel` and `--instantiate` names something that the text of the whole run has.
    pub has_named_kernels: bool,
}

impl Scope {
    pub fn new(since: &str, check: &Check, build: &Build, inputs: &Inputs, project: &mut Project) -> Result<Scope> {
        let _stage = tracing::info_span!("stage", name = "finding what changed").entered();
        let changes = Changes::find(since, check.paths.first().map_or(Path::new("."), PathBuf::as_path))?;
        let (mut folders, mut joined) = (BTreeSet::new(), BTreeMap::new());
        for path in inputs.sources.iter().chain(&inputs.headers) {
            let own: &mut Flags = joined.entry(path.clone()).or_default();
            for (_, flags) in project.builds_of(path)? {
                // The toolkit's headers are many, and none leads back into the checkout.
                let system = flags.system_includes.iter().filter(|it| real(it).starts_with(changes.root()));
                folders.extend(flags.includes.iter().chain(system).filter_map(|it| std::path::absolute(it).ok()));
                own.forced_includes.extend(flags.forced_includes);
                own.macros.extend(flags.macros);
            }
        }
        // A deleted file may have made the only call of a launcher.
        let deleted = changes.paths.iter().filter(|it| !it.exists() && is_cuda_source(it));
        joined.extend(deleted.map(|path| (Arc::from(path.as_path()), Flags::default())));

        let mut graph = Graph::new(&changes, folders);
        let mut reads = BTreeMap::from_iter(
            joined.iter().map(|(path, own)| (path.clone(), graph.read_by(&real(path), &own.forced_includes))),
        );
        let has_new_flags = changes.has_options_file(&build.compiler_flags);
        let has_new_code = changes.paths.iter().any(|path| inputs::is_source_code(path));
        let is_touched = |(path, read): &(&Arc<Path>, &Paths)| {
            has_new_flags
                || !changes.files.contains(&*real(path))
                || graph.is_touched(read, &joined[*path].macros)
                || has_new_settings(&changes, build, path, read)
                // It may be compiled through an includer outside the run.
                || has_new_code && inputs.named_headers.contains(*path)
        };
        let touched: Paths = reads.iter().filter(is_touched).map(|(path, _)| path.clone()).collect();
        let warnings = Vec::from_iter(untracked_build(&changes, build, &reads));
        let wanted =
            check.kernel.iter().chain(&build.instantiate).filter_map(|it| it.split('<').next()?.rsplit("::").next());
        let is_in_text = |name: &str| {
            graph.nodes.values().flat_map(|it| &it.texts).any(|text| cufix_rewrite::words(text).any(|it| it == name))
        };
        let has_named_kernels = wanted.map(str::trim).all(is_in_text);

        // A header only has to be kept from being compiled alone, and one includer does that.
        let includer = |header: &Arc<Path>| {
            let header = real(header);
            inputs.sources.iter().find(|&source| reads[source].contains(&header))
        };
        let included = Vec::from_iter(inputs.headers.iter().filter_map(|header| Some((header, includer(header)?))));
        included.iter().for_each(|&(header, _)| _ = reads.remove(header));
        let mut groups = if touched.is_empty() { Vec::new() } else { linked(&reads, &graph) };
        for (header, includer) in included.into_iter().filter(|&(header, _)| touched.contains(header)) {
            groups
                .iter_mut()
                .filter(|group| group.contains(includer))
                .for_each(|group| _ = group.insert(header.clone()));
        }
        let affected = groups.iter().filter(|group| !group.is_disjoint(&touched));
        let affected = affected.map(|group| Paths::from_iter(group.iter().filter(|it| inputs.contains(it)).cloned()));
        let affected = affected.filter(|group| !group.is_empty()).collect();
        Ok(Scope { changes, reads, groups, affected, warnings, has_named_kernels })
    }

    pub fn affects(&self, path: &Path) -> bool {
        self.affected.iter().any(|group| group.contains(path))
    }

    /// The files that may read one of these, with those that they are linked with. Some may have been deleted.
    pub fn users_of(&self, files: &Paths) -> Paths {
        let files: Paths = files.iter().map(|path| real(path)).collect();
        let reads = |path: &Arc<Path>| self.reads.get(path).is_some_and(|read| !read.is_disjoint(&files));
        self.groups.iter().filter(|group| group.iter().any(reads)).flatten().cloned().collect()
    }

    /// What the inputs that are not `taken` may read.
    pub fn read_by_others(&self, taken: &Paths, inputs: &Inputs) -> Paths {
        let others = self.reads.iter().filter(|(path, _)| inputs.contains(path) && !taken.contains(*path));
        let read: BTreeSet<&Arc<Path>> = others.flat_map(|(_, read)| read).collect();
        read.into_iter().map(|path| display_path(path)).collect()
    }

    /// The inputs of a run on some of the files.
    pub fn narrow(&self, inputs: &Inputs, taken: &Paths) -> Inputs {
        let mut own = inputs.clone();
        own.retain(|path| taken.contains(path));
        // git cannot see into a folder that cannot be read.
        own.unreadable.retain(|(path, _)| path.is_dir() || self.changes.has_changed(&real(path)));
        own.skipped_cpp.retain(|path| self.changes.has_changed(&real(path)));
        own
    }
}

fn is_cuda_source(path: &Path) -> bool {
    inputs::is_source_code(path) && !inputs::is_header(path)
}

fn linked(reads: &BTreeMap<Arc<Path>, Paths>, graph: &Graph) -> Vec<Paths> {
    let spelt = BTreeMap::from_iter(reads.keys().map(|path| (real(path), path)));
    let by_real_path = reads.iter().map(|(path, read)| (real(path), read.clone())).collect();
    let groups = links::groups(&by_real_path, graph);
    let mut groups =
        Vec::from_iter(groups.iter().map(|group| Paths::from_iter(group.iter().map(|it| spelt[it].clone()))));
    // Two links may lead to one file outside the working directory.
    for path in reads.keys().filter(|&path| spelt[&real(path)] != path) {
        groups.iter_mut().filter(|it| it.contains(spelt[&real(path)])).for_each(|it| _ = it.insert(path.clone()));
    }
    groups
}

/// A header's own settings may list the launches of its kernels.
fn has_new_settings(changes: &Changes, build: &Build, file: &Path, read: &Paths) -> bool {
    let is_above =
        |settings: &Path| read.iter().any(|it| settings.parent().is_some_and(|folder| it.starts_with(folder)));
    let is_database = |path: &Path| {
        let folder = path.ancestors().nth(if path.ends_with(Path::new("build").join(DATABASE)) { 2 } else { 1 });
        path.ends_with(DATABASE) && folder.is_some_and(|folder| real(file).starts_with(folder))
    };
    changes.paths.iter().any(|path| path.ends_with(settings::FILE_NAME) && is_above(path) || is_database(path))
        || database_of(build, &real(file)).is_some_and(|database| changes.has_changed(&real(&database)))
}

/// A warning if the build's scripts have changed, and the run rests on files that they may have written.
fn untracked_build(changes: &Changes, build: &Build, reads: &BTreeMap<Arc<Path>, Paths>) -> Option<String> {
    let is_script =
        |name: &&str| ["CMakeLists.txt", "Makefile", "meson.build"].contains(name) || name.ends_with(".cmake");
    let script = changes.names().find(is_script)?;
    let databases = reads.keys().filter_map(|path| database_of(build, &real(path))).map(|path| real(&path));
    let headers = reads.values().flatten().filter(|it| it.starts_with(changes.root()) && !is_python(it));
    let made = databases.chain(headers.cloned()).find(|it| it.exists() && !changes.files.contains(&**it))?;
    let made = display_path(&made);
    Some(format!("{script} has changed, and git does not track {}, so --since takes it as unchanged", made.display()))
}
