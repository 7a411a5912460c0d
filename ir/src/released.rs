//! Names from earlier releases.

use crate::facts::Preconditions;
use crate::kernel::{InstId, Kernel};
use crate::source::{Location, SpanId, Spans};

#[deprecated = "use `Location`"]
pub type Place = Location;

#[deprecated = "use `Preconditions`"]
pub type Demands = Preconditions;

impl Kernel {
    #[deprecated = "use `location_of`"]
    pub fn place_of(&self, id: InstId) -> &Location {
        self.location_of(id)
    }
}

impl Spans {
    #[deprecated = "use `location`"]
    pub fn place(&self, id: SpanId) -> &Location {
        self.location(id)
    }
}
