//! The pages that there are.

use super::layer::Layer;
use super::pages::{Approvals, Machines, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    Sessions,
    Approvals,
    Timeline,
    Machines,
}

impl Page {
    /// In the order of their keys, from `1`.
    pub const ALL: [Self; 4] = [Self::Sessions, Self::Approvals, Self::Timeline, Self::Machines];

    pub fn title(self) -> &'static str {
        match self {
            Self::Sessions => "Sessions",
            Self::Approvals => "Approvals",
            Self::Timeline => "Timeline",
            Self::Machines => "Machines",
        }
    }
}

/// The pages after the main one, in order.
pub(super) fn others() -> Vec<Box<dyn Layer>> {
    vec![Box::<Approvals>::default(), Box::<Timeline>::default(), Box::<Machines>::default()]
}
