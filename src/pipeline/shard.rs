//! `--shard`: analyses one of several parts of a run.
//!
//! Files whose host code may call each other stay in one shard. A patch to a header has to hold for every file that
//! includes it, so a shard that makes one takes those files in too, and then owns them in the merge.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cufix_frontend::{Flags, digest, display_path};
use regex::Regex;

use super::analysis::{self, Analysis};
use super::request::Request;
use super::restore;
use crate::cli::options::{Build, Check, Common, SecondOpinion};
use crate::project::builds::{Project, Variant};
use crate::project::extracts::is_python;
use crate::project::includes::{self, Paths};
use crate::project::inputs::{self, Inputs};
use crate::report::Line;
use crate::report::shard_data::{Shard, ShardData};
use crate::runtime::parallel;

pub fn analyse(shard: Shard, request: &Request, inputs: &Inputs, project: &mut Project) -> Result<Analysis> {
    let all: Vec<Arc<Path>> = inputs.sources.iter().chain(&inputs.headers).cloned().collect();
    let (groups, run) = (groups(&all), run_id(request, &all, project)?);
    let mut taken = assign(&groups, shard);
    let (mut owned, mut includes) = (Paths::new(), None);
    loop {
        let mut own = inputs.clone();
        own.retain(|path| taken.contains(path));
        let mut analysis = analysis::analyse(request, &own, project, &|_, _| {})?;
        let report = &analysis.report;
        // A file that others include is in a group with them, unless it is only a header.
        let changed: Vec<&Arc<Path>> = report.patched.keys().filter(|&it| !inputs.sources.contains(it)).collect();
        if !changed.is_empty() && includes.is_none() {
            includes = Some(read_by_each(request, inputs.sources.difference(&taken), project)?);
        }
        let readers = includes.iter().flatten().filter(|(_, read)| changed.iter().any(|&path| read.contains(path)));
        let readers: Paths = readers.map(|(path, _)| path).filter(|&path| !taken.contains(path)).cloned().collect();
        if !readers.is_empty() {
            let added = groups.iter().filter(|group| !group.is_disjoint(&readers)).flatten();
            taken.extend(added.clone().cloned());
            owned.extend(changed.into_iter().chain(added).cloned());
            continue;
        }
        add_data(&mut analysis, shard, run, owned);
        return Ok(analysis);
    }
}

/// Puts into the report what the merge needs.
pub fn add_data(analysis: &mut Analysis, shard: Shard, run: String, owned: Paths) {
    let report = &analysis.report;
    let diff = |path: &Arc<Path>| (path.clone(), report.diff_of(path).iter().copied().map(char::from).collect());
    let diffs = report.patched.keys().map(diff).collect();
    // The copy of an extract differs from machine to machine, and no other shard reads it.
    let (extracts, sources) = (&analysis.program.extracts, &analysis.program.sources);
    let is_own = |path: &Path| extracts.get(path).is_none();
    let restored = |lines: &BTreeSet<Line>| lines.iter().map(|at| restore::line(at, extracts)).collect();
    analysis.report.shard = Some(ShardData {
        shard,
        run,
        read: sources.keys().map(|path| extracts.file_of(path).clone()).collect(),
        owned,
        barriers: restored(&analysis.barriers),
        without_code: restored(&analysis.program.without_code),
        diffs,
        texts: sources
            .iter()
            .filter(|(path, _)| is_own(path))
            .map(|(path, it)| (path.clone(), text_digest(&it.text.bytes)))
            .collect(),
        hidden: analysis.program.hidden.clone(),
        unmatched: analysis.program.unmatched.clone(),
        left_out_kinds: report.left_out_kinds.clone(),
        pictures: analysis.report.findings.iter_mut().map(|finding| finding.picture.take()).collect(),
    });
}

/// Ignores carriage returns, since a checkout may have converted the line ends.
fn text_digest(bytes: &[u8]) -> String {
    format!("{:016x}", digest(&Vec::from_iter(bytes.iter().filter(|&&byte| byte != b'\r'))) as u64)
}

/// A digest of all that can change a result, and of nothing that differs between the machines of one run.
pub fn run_id(request: &Request, files: &[Arc<Path>], project: &mut Project) -> Result<String> {
    // Options count unless they are taken out here. The paths and the build count through each file.
    let check =
        Check { paths: Vec::new(), diff: false, notes: false, baseline: None, shard: None, ..request.check.clone() };
    let check =
        Check { second_opinion: SecondOpinion { emit_proof: None, ..check.second_opinion }, time_limit: None, ..check };
    let check = Check { since: None, suggest: None, ..check };
    let (format, build) = (Default::default(), Build::default());
    let common = Common { format, verbose: false, jobs: None, build, ..request.common.clone() };
    let baselines = Vec::from_iter(request.restrictions.baselines.iter().map(|baseline| baseline.digest()));
    let here = std::env::current_dir()?;
    let portable = |paths: Vec<PathBuf>| {
        let is_inside = |path: &Path| here.join(path).starts_with(&here);
        let relative = |path: PathBuf| if is_inside(&path) { display_path(&path).to_path_buf() } else { path };
        paths.into_iter().map(relative).map(|path| path.strip_prefix(&here).unwrap_or(&path).to_owned()).collect()
    };
    let mut each = Vec::new();
    for path in files {
        let builds = project.builds_of(path)?.into_iter().map(|(_, it)| Flags {
            includes: portable(it.includes),
            // Those of a Python file are its libraries', which lie anywhere.
            system_includes: if is_python(path) { Vec::new() } else { portable(it.system_includes) },
            forced_includes: portable(it.forced_includes),
            ..it
        });
        let text = text_digest(&std::fs::read(path).unwrap_or_default());
        each.push((path, text, Vec::from_iter(builds), project.settings(path)?.digest));
    }
    let options = format!("{:?}", (env!("CARGO_PKG_VERSION"), check, common));
    Ok(format!("{:016x}", digest(&(options, baselines, each)) as u64))
}

fn read_by_each<'a>(
    request: &Request,
    files: impl Iterator<Item = &'a Arc<Path>>,
    project: &mut Project,
) -> Result<Vec<(Arc<Path>, Paths)>> {
    let jobs = files.map(|path| Ok((path.clone(), project.builds_of(path)?))).collect::<Result<_>>()?;
    Ok(parallel::map("reading includes", jobs, |(path, builds): (Arc<Path>, Vec<_>)| {
        let read = builds.iter().filter_map(|(variant, flags): &(Variant, _)| {
            request.compiler.sources_of(&variant.compiled(&path).into(), flags).ok()
        });
        (path.clone(), read.flat_map(BTreeMap::into_keys).collect())
    }))
}

/// The largest group goes first, each to the shard with the fewest files.
pub fn assign(groups: &[Paths], shard: Shard) -> Paths {
    let mut shards = vec![Paths::new(); shard.count.min(groups.len())];
    let mut by_size: Vec<&Paths> = groups.iter().collect();
    by_size.sort_by_key(|group| std::cmp::Reverse(group.len()));
    for group in by_size {
        shards
            .iter_mut()
            .min_by_key(|files| files.len())
            .into_iter()
            .for_each(|files| files.extend(group.iter().cloned()));
    }
    shards.into_iter().nth(shard.index - 1).unwrap_or_default()
}

/// By their text, a file belongs with the inputs that it includes, and with the nearest that define what it calls.
fn groups(files: &[Arc<Path>]) -> Vec<Paths> {
    let [defined, called] = [r"(?m)^((?:[\w<][^;(){}=\n]*?[\s*&:])?)(\w+)\s*\([^;{}]*\)[\s\w]*\{", r"(\w+)\s*(?:\(|<)"]
        .map(|pattern| Regex::new(pattern).expect("a fixed pattern"));
    let texts: Vec<String> = files.iter().map(|path| includes::text_of(path)).collect();
    let mut definers_of: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for (index, (path, text)) in files.iter().zip(&texts).enumerate() {
        let functions = defined
            .captures_iter(text)
            .filter(|found| !found[1].contains("static") && !found[1].contains("__device__"));
        let is_source = !inputs::is_header(path);
        let names = functions.filter_map(|found| Some(found.get(2)?.as_str())).filter(|_| is_source);
        names
            .chain(path.file_name().and_then(|name| name.to_str()))
            .for_each(|name| _ = definers_of.entry(name).or_default().insert(index));
    }
    let mut leaders: Vec<usize> = (0..files.len()).collect();
    let mut has_includer = BTreeSet::new();
    for (index, text) in texts.iter().enumerate() {
        let calls = called.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
        let names = calls.chain(includes::named_in(text).filter_map(|header| header.file_name()?.to_str()));
        for definers in names
            .collect::<BTreeSet<_>>()
            .iter()
            .filter_map(|name| definers_of.get(name))
            .filter(|it| !it.contains(&index))
        {
            let nearness = |other: usize| files[index].iter().zip(&*files[other]).take_while(|(a, b)| a == b).count();
            let best = definers.iter().map(|&other| nearness(other)).max();
            for &other in definers.iter().filter(|&&other| Some(nearness(other)) == best) {
                // A header only has to be kept from being compiled alone, and one includer does that.
                if !inputs::is_header(&files[other]) || has_includer.insert(other) {
                    let (from, to) = (leaders[other], leaders[index]);
                    leaders.iter_mut().filter(|leader| **leader == from).for_each(|leader| *leader = to);
                }
            }
        }
    }
    let mut groups: BTreeMap<usize, Paths> = BTreeMap::new();
    files.iter().zip(leaders).for_each(|(path, leader)| _ = groups.entry(leader).or_default().insert(path.clone()));
    groups.into_values().collect()
}
