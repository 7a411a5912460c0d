//! How many bytes a tensor copy moves when its map is not in sight.
//!
//! The loads that signal one phase share the bytes that it expects, and none reaches the next place where a copy or an
//! `mbarrier` starts. A store takes what ordinary stores have filled, down to a power of two. The run starts again
//! whenever it learns a size that an earlier copy would have needed.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::InstId;

/// The address of a map. For one of an array of maps, which is picked at run time, the copy's instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MapKey {
    At(u64),
    UsedBy(InstId),
}

#[derive(Clone, Copy)]
pub struct BoxSize {
    /// What it counts for at its barrier.
    pub bytes: u64,
    /// How much of that there is room for.
    pub reach: u64,
}

#[derive(Clone, Default)]
pub struct Boxes {
    pub loads: BTreeMap<MapKey, BoxSize>,
    pub stores: BTreeMap<MapKey, u64>,
    /// Where loads go, and the unknown maps that they use.
    pub destinations: BTreeMap<u64, Option<MapKey>>,
    pub sources: BTreeMap<u64, MapKey>,
    /// Where `mbarrier`s are, and where variables end.
    pub limits: BTreeSet<u64>,
    pub used: BTreeMap<InstId, u64>,
    pub is_outdated: bool,
}

impl Boxes {
    /// The least room that a load with this map has, and whether it is anything but another load that ends it.
    fn room(&self, map: MapKey) -> (bool, u64) {
        let starts = self.destinations.iter().filter(|(_, key)| **key == Some(map));
        let rooms = starts.flat_map(|(&start, _)| {
            let load = self.destinations.range(start + 1..).next().map(|(next, _)| (next - start, false));
            load.into_iter().chain(self.limits.range(start + 1..).next().map(|next| (next - start, true)))
        });
        rooms.min().map_or((true, u64::MAX), |(room, is_loose)| (is_loose, room))
    }

    /// Shares `bytes` among these maps, each of which makes that many loads.
    pub fn share(&mut self, mut bytes: u64, maps: &BTreeMap<MapKey, u64>) {
        let mut rooms = Vec::from_iter(maps.iter().map(|(&map, &loads)| (self.room(map), map, loads)));
        rooms.sort_unstable();
        let mut left: u64 = maps.values().sum();
        for ((_, room), map, loads) in rooms {
            let fills_room = loads < left && room.saturating_mul(loads) < bytes;
            let each = if fills_room { room } else { bytes / left };
            self.loads.insert(map, BoxSize { bytes: each, reach: each.min(room) });
            (bytes, left) = (bytes - each * loads, left - loads);
        }
        self.is_outdated = true;
    }

    /// The bytes of a store from `start`. `filled` tells how many of the bytes from there on hold data.
    pub fn store(&mut self, map: MapKey, start: u64, filled: impl FnOnce() -> u64) -> u64 {
        if self.sources.insert(start, map).is_none()
            && let Some((&before, earlier)) = self.sources.range(..start).next_back()
            && let Some(bytes) = self.stores.get_mut(earlier).filter(|bytes| **bytes > start - before)
        {
            (*bytes, self.is_outdated) = (start - before, true);
        }
        let room = self.sources.range(start + 1..).next().map_or(u64::MAX, |(next, _)| next - start);
        let bytes = self.stores.entry(map).or_insert_with(|| 1 << filled().max(16).ilog2());
        *bytes = room.min(*bytes);
        *bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_tile_takes_what_the_others_leave() {
        let (a, b) = (MapKey::At(1), MapKey::At(2));
        let destinations = [(0, Some(a)), (32_768, Some(b))].into();
        let mut boxes = Boxes { destinations, limits: [53_248].into(), ..Boxes::default() };
        boxes.share(49_152, &[(a, 1), (b, 1)].into());
        assert_eq!([a, b].map(|map| boxes.loads[&map].bytes), [32_768, 16_384]);
    }
}
