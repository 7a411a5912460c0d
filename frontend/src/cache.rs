//! Keeps answers, such as clang's, by a hash of everything that they depend on.

use std::fs;
use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const MAX_BYTES: u64 = 2 << 30;
/// The folder is trimmed about once for this many bytes written, as listing it takes time.
const TRIM_EVERY: u64 = 32 << 20;
const DISK_BLOCK: u64 = 4096;

pub fn digest(value: &impl Hash) -> u128 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Cache {
        Cache { folder }
    }

    /// Drops the least recently used entries, until the rest fit.
    fn trim(&self, most_bytes: u64) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (metadata, path) in entries {
            total += metadata.len().next_multiple_of(DISK_BLOCK);
            if total > most_bytes {
                _ = fs::remove_file(path);
            }
        }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }

    /// A damaged entry is a miss.
    pub fn get(&self, key: u128) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(key)).ok()?;
        let (checksum, content) = entry.split_first_chunk()?;
        _ = fs::File::open(self.path(key)).and_then(|file| file.set_modified(SystemTime::now()));
        (u128::from_le_bytes(*checksum) == xxh3_128(content)).then(|| content.to_vec())
    }

    /// A cache that cannot be written only costs time.
    pub fn put(&self, key: u128, content: &[u8]) {
        _ = write_whole(&self.path(key), &[&xxh3_128(content).to_le_bytes()[..], content].concat());
        // Keys are hashes, so this is a fair draw that needs no count shared between runs.
        if key as u64 % TRIM_EVERY < (content.len() as u64).next_multiple_of(DISK_BLOCK) {
            self.trim(MAX_BYTES);
        }
    }
}

/// Other runs see the whole file or none of it.
pub fn write_whole(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let _busy = crate::process::uninterrupted();
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Changes with each build of the running program.
pub fn program_identity() -> std::io::Result<(u64, SystemTime)> {
    let program = std::env::current_exe()?.metadata()?;
    Ok((program.len(), program.modified()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().to_owned());
        cache.put(7, b"answer");
        assert_eq!(cache.get(7).unwrap(), b"answer");
        let whole = fs::read(cache.path(7)).unwrap();
        for damaged in [&whole[..3], &whole[..whole.len() - 1], &[&whole[..], b"!"].concat()] {
            fs::write(cache.path(7), damaged).unwrap();
            assert_eq!(cache.get(7), None);
        }
    }

    #[test]
    fn the_entries_that_were_used_last_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().to_owned());
        for key in 0..4 {
            cache.put(key, b"answer");
            fs::File::open(cache.path(key)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert!(cache.get(0).is_some() && cache.get(2).is_some());
        cache.trim(2 * DISK_BLOCK);
        assert_eq!([0, 1, 2, 3].map(|key| cache.get(key).is_some()), [true, false, true, false]);
    }
}
