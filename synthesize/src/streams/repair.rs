//! Tries waits until each race is gone, and joins them with the patch of the kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::sync::Arc;

use cufix_detect::streams::StreamRace;
use cufix_frontend::{Compiler, Sources};
use cufix_ir::Location;
use cufix_ir::streams::Stream;
use cufix_rewrite::{Edit, LineMap, Side, Source, Text, Wait, apply, original_offset};

use super::analysis::{self, HostAnalysis};
use super::proposals::{self, Proposal};
use crate::analysis::AnalysedUnit;
use crate::draft::Texts;

/// For one file's host code. Each takes a compile and a run.
const MAX_TRIALS: usize = 24;

/// Displays as in "insert cudaStreamSynchronize(first) before line 12".
#[derive(Clone, Debug)]
pub struct StreamFix {
    wait: Wait,
    api: &'static str,
    line: (Side, u32),
    /// Unless it is the file of the second operation.
    path: Option<Arc<Path>>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum StreamAdvice {
    NoWaitFound,
    AwaitRequest,
    MayHang,
}

#[derive(Default)]
pub struct StreamPatch {
    /// By the indices of an analysis and of its race.
    pub resolutions: BTreeMap<(usize, usize), Result<StreamFix, StreamAdvice>>,
}

impl Display for StreamFix {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match &self.wait {
            Wait::Event { of, by } => write!(f, "make `{by}` wait for an event recorded in `{of}`,"),
            Wait::Stream(stream) => write!(f, "insert {}StreamSynchronize({stream})", self.api),
            Wait::Device => write!(f, "insert {}DeviceSynchronize()", self.api),
        }?;
        write!(f, " {} line {}", if self.line.0 == Side::Before { "before" } else { "after" }, self.line.1)?;
        self.path.iter().try_for_each(|path| write!(f, " of {}", path.display()))
    }
}

impl Display for StreamAdvice {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoWaitFound => {
                "order the two with cudaStreamWaitEvent or cudaStreamSynchronize; cufix found no place for that itself"
            }
            Self::AwaitRequest => "complete the request with MPI_Wait first",
            Self::MayHang => {
                "order the two with cudaStreamWaitEvent or cudaStreamSynchronize; that is withheld, since a kernel may be \
                 waiting for a flag that the host sets later"
            }
        })
    }
}

/// By file, as edits of the text as it was read.
fn edits(waits: &[Proposal]) -> Vec<(&Source, Vec<Edit>)> {
    let sources = BTreeMap::from_iter(waits.iter().map(|it| (&it.source.path, &*it.source)));
    let own =
        |path: &Path| Vec::from_iter(waits.iter().filter(|it| *it.source.path == *path).map(|it| (&it.site, &it.wait)));
    sources
        .into_values()
        .map(|source| (source, source.insert_waits_of(proposals::api_of(source), &own(&source.path))))
        .collect()
}

/// The text of the kernels' patch with these insertions too. `None` if it changes one of their lines.
fn merged(source: &Source, edits: &[Edit], patched: &Texts) -> Option<Vec<u8>> {
    let Some(new) = patched.get(&source.path) else { return Some(apply(&source.text.bytes, edits)) };
    let (lines, text) = (LineMap::new(&source.text.bytes, new), Text::new(new.clone()));
    let moved = edits.iter().map(|edit| {
        let (line, column) = source.text.position(edit.range.start);
        let is_same =
            |&it: &u32| lines.original(it) == line && lines.is_unchanged(it) && text.line(it) == source.text.line(line);
        Some(Edit::insert(text.offset((1..=text.line_count()).find(is_same)?, column), edit.text.clone()))
    });
    Some(apply(new, &moved.collect::<Option<Vec<_>>>()?))
}

struct Repairer<'a> {
    compiler: &'a Compiler,
    units: &'a [AnalysedUnit<'a>],
    patched: &'a Texts,
}

type Places = [Vec<Location>; 2];

fn places(race: &StreamRace) -> Places {
    race.places().map(<[Location]>::to_vec)
}

impl Repairer<'_> {
    /// The races that are left with these waits, by their places in the text as it was read. `None` if they do harm.
    fn trial(&self, original: &HostAnalysis, waits: &[Proposal]) -> Option<BTreeSet<Places>> {
        let edits = edits(waits);
        edits.iter().try_for_each(|(source, edits)| merged(source, edits, self.patched).map(drop))?;
        let texts: Texts =
            edits.iter().map(|(source, edits)| (source.path.clone(), apply(&source.text.bytes, edits))).collect();
        let new = analysis::analyse(original.code.changed(self.compiler, &texts).ok()?, self.units);
        let maps = BTreeMap::from_iter(edits.iter().map(|(source, edits)| {
            (&source.path, (source, Text::new(texts[&source.path].clone()), original_offset(edits)))
        }));
        let as_read = |at: Location| match maps.get(&at.path) {
            Some((source, text, back)) => source.place_at(back(text.offset(at.line, at.column))),
            None => at,
        };
        let left = BTreeSet::from_iter(
            new.races.iter().map(|it| places(it).map(|it| Vec::from_iter(it.into_iter().map(as_read)))),
        );
        let is_known = |left: &Places| original.races.iter().any(|race| places(race) == *left);
        let is_sound = new.issuers >= original.issuers && new.doubtful_calls <= original.doubtful_calls;
        (is_sound && left.iter().all(is_known)).then_some(left)
    }
}

/// Adds the waits to `texts`, which holds the patch of the kernels. Only the `wanted` races get one of their own, and
/// only the files that `may_change` accepts are changed.
pub fn repair(
    compiler: &Compiler,
    (analyses, units): (&[HostAnalysis], &[AnalysedUnit]),
    wanted: &BTreeSet<(usize, usize)>,
    may_change: &dyn Fn(&Path) -> bool,
    texts: &mut BTreeMap<Arc<Path>, Vec<u8>>,
) -> StreamPatch {
    let repairer = Repairer { compiler, units, patched: texts };
    let (mut waits, mut patch) = (Vec::<Proposal>::new(), StreamPatch::default());
    // Files that share a header may have the same race there.
    let mut fixed = BTreeMap::<Places, Proposal>::new();
    for (index, analysis) in analyses.iter().enumerate() {
        let sources: Sources =
            analysis.code.sources().filter(|it| may_change(&it.path)).map(|it| (it.path.clone(), it.clone())).collect();
        let mut trials = 0..MAX_TRIALS;
        for (number, race) in analysis.races.iter().enumerate().filter(|(it, _)| wanted.contains(&(index, *it))) {
            let advice = match race.first.stream {
                Stream::Request => StreamAdvice::AwaitRequest,
                _ if analysis.signals_device => StreamAdvice::MayHang,
                _ => StreamAdvice::NoWaitFound,
            };
            let is_open = matches!(advice, StreamAdvice::NoWaitFound) && !fixed.contains_key(&places(race));
            let proposals = if is_open { proposals::for_race(race, &sources) } else { Vec::new() };
            for (proposal, _) in proposals.into_iter().zip(&mut trials) {
                let tried = [&waits[..], std::slice::from_ref(&proposal)].concat();
                if let Some(left) = repairer.trial(analysis, &tried).filter(|left| !left.contains(&places(race))) {
                    for gone in analysis.races.iter().map(places).filter(|it| !left.contains(it)) {
                        fixed.entry(gone).or_insert_with(|| proposal.clone());
                    }
                    waits = tried;
                    break;
                }
            }
            patch.resolutions.insert((index, number), Err(advice));
        }
    }
    for (&(index, number), resolution) in &mut patch.resolutions {
        let race = &analyses[index].races[number];
        if let Some(Proposal { source, site, wait }) = fixed.get(&places(race)) {
            let path = Some(source.path.clone()).filter(|path| *path != race.second.stack[0].path);
            *resolution = Ok(StreamFix {
                wait: wait.clone(),
                api: proposals::api_of(source),
                line: source.nearest_line(site),
                path,
            });
        }
    }
    let changed =
        edits(&waits).into_iter().filter_map(|(it, edits)| Some((it.path.clone(), merged(it, &edits, texts)?)));
    let changed = Vec::from_iter(changed);
    texts.extend(changed);
    patch
}
