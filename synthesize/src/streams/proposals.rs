//! The waits that might end a race, from the one that holds up the least work to the one that holds up the most.

use std::sync::Arc;

use cufix_detect::streams::{Party, StreamRace};
use cufix_frontend::Sources;
use cufix_ir::Location;
use cufix_ir::streams::Stream;
use cufix_rewrite::{Site, Source, Wait, words};

#[derive(Clone)]
pub struct Proposal {
    pub source: Arc<Source>,
    pub site: Site,
    pub wait: Wait,
}

/// How the runtime's names start in a file. One that is built for both vendors may keep to either's.
pub fn api_of(source: &Source) -> &'static str {
    let text = String::from_utf8_lossy(&source.text.bytes);
    let is_of = |api: &str, word: &str| word.strip_prefix(api).is_some_and(|it| it.starts_with(char::is_uppercase));
    let count = |api: &str| words(&text).filter(|word| is_of(api, word)).count();
    if count("hip") > count("cuda") { "hip" } else { "cuda" }
}

/// The expressions that may give a party's stream at the site. `at` is where the party stands in that function.
fn names(party: &Party, at: Option<&Location>, source: &Source, site: &Site) -> Vec<String> {
    let mut names = match &party.stream {
        // Older versions of HIP have no name for it.
        Stream::Legacy if api_of(source) == "hip" => return vec!["0".to_owned()],
        Stream::Legacy => return vec!["cudaStreamLegacy".to_owned()],
        Stream::PerThread => return vec![format!("{}StreamPerThread", api_of(source))],
        Stream::Host | Stream::Request => return Vec::new(),
        Stream::Created { .. } | Stream::Unknown => {
            at.map(|at| source.streams_named(source.offset_of(at), site)).unwrap_or_default()
        }
    };
    if let Stream::Created { name, .. } = &party.stream {
        names.extend((source.can_name(name, site) && !names.contains(name)).then(|| name.clone()));
    }
    names.truncate(2);
    names
}

/// The wait goes into the innermost function that leads to both operations, or else beside the second.
pub fn for_race(race: &StreamRace, sources: &Sources) -> Vec<Proposal> {
    let [first, second] = race.places().map(|stack| Vec::from_iter(stack.iter().rev()));
    let shared = first.iter().zip(&second).take_while(|(a, b)| a == b).count().min(second.len() - 1);
    let mut levels = vec![(first.get(shared).copied(), second[shared])];
    levels.extend((shared + 1 < second.len()).then(|| (None, second[second.len() - 1])));

    let mut proposals = Vec::new();
    for (earlier, later) in levels {
        let Some(source) = sources.get(&later.path) else { continue };
        let earlier = earlier.filter(|it| it.path == later.path);
        for site in source.sites_between(earlier.map(|it| source.offset_of(it)), source.offset_of(later)) {
            let [of, by] =
                [(&race.first, earlier), (&race.second, Some(later))].map(|(it, at)| names(it, at, source, &site));
            let pairs =
                of.iter().flat_map(|of| by.iter().filter(move |&by| by != of).map(move |by| (of.clone(), by.clone())));
            let events = pairs.take(2).map(|(of, by)| Wait::Event { of, by });
            let streams = of.iter().filter(|of| by.first() != Some(*of)).cloned().map(Wait::Stream);
            let waits = events.chain(streams).chain([Wait::Device]);
            proposals.extend(waits.map(|wait| Proposal { source: source.clone(), site: site.clone(), wait }));
        }
    }
    // The whole device is waited for only where no stream can be named.
    proposals.sort_by_key(|proposal| proposal.wait == Wait::Device);
    proposals
}
