//! Keeps clang's answers, by a hash of everything that it read.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_128;

const MAX_BYTES: u64 = 2 << 30;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Drops the least recently used entries of a cache that has grown too big.
    pub fn new(folder: PathBuf) -> Cache {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (metadata, path) in entries {
            total += metadata.len();
            if total > MAX_BYTES {
                _ = fs::remove_file(path);
            }
        }
        Cache { folder }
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
