//! What the report of one shard stores for `cufix merge`. Shards that a release wrote must stay readable.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::left_out::LeftOutKind;
use super::picture::Picture;
use super::source_line::Line;

/// The value of `--shard I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

#[derive(Serialize, Deserialize)]
pub struct ShardData {
    #[serde(flatten)]
    pub shard: Shard,
    /// The same in all shards of one run.
    pub run: String,
    /// Every file that the shard read.
    pub read: BTreeSet<Arc<Path>>,
    /// The files for which the merge takes this shard's results, and no other's.
    #[serde(rename = "decides")]
    pub owned: BTreeSet<Arc<Path>>,
    /// The block barriers that its kernels run.
    pub barriers: BTreeSet<Line>,
    /// The kernels that it saw in the text and got no code for.
    pub without_code: BTreeSet<Line>,
    /// Each file's diff, one character for each byte, since sources need not be UTF-8.
    pub diffs: BTreeMap<Arc<Path>, String>,
    /// The digest of each file in `read`.
    #[serde(default)]
    pub texts: BTreeMap<Arc<Path>, String>,
    /// The files that failed only because `#if` hides their kernels.
    #[serde(default)]
    pub hidden: BTreeSet<Arc<Path>>,
    /// An error for each `--kernel` or `--instantiate` that matched nothing here. It counts if all shards have it.
    #[serde(default)]
    pub unmatched: BTreeSet<String>,
    /// Absent in the shards of release 0.1.0.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out_kinds: BTreeMap<String, LeftOutKind>,
    /// One for each finding.
    #[serde(default)]
    pub pictures: Vec<Option<Picture>>,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let read =
            |(index, count): (&str, &str)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? });
        let shard = text.split_once('/').and_then(read).filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or("expected I/N with I from 1 to N, as in 2/4")
    }
}
