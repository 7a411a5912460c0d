//! Where a fact about a launch comes from.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::source::Location;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    /// A branch or a loop of the host code, if it has debug information.
    Host(Option<Location>),
    /// `__launch_bounds__` on the kernel that is defined here.
    LaunchBounds(Location),
    /// An `assert` or a trap in the kernel.
    Assert(Location),
    /// A `__builtin_assume` in the kernel.
    Assume(Location),
    CommandLine,
    /// A launch in the settings file.
    Setting(Location),
    /// A `requires`, in a comment or in the settings file.
    Requires(Option<Location>),
    /// A dimension that the search chose, because nothing gives it.
    Guess,
    /// Two kernels that are compared for equivalence get the same arguments.
    SameArguments,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Origin::Host(Some(location)) | Origin::Setting(location) => location.fmt(f),
            Origin::Host(None) => f.write_str("the host code"),
            Origin::LaunchBounds(location) => write!(f, "__launch_bounds__ at {location}"),
            Origin::Assert(location) => write!(f, "assert at {location}"),
            Origin::Assume(location) => write!(f, "assumed at {location}"),
            Origin::CommandLine => f.write_str("the command line"),
            Origin::Requires(Some(location)) => write!(f, "required at {location}"),
            Origin::Requires(None) => f.write_str("required"),
            Origin::Guess => f.write_str("a guess"),
            Origin::SameArguments => f.write_str("both get the same arguments"),
        }
    }
}
