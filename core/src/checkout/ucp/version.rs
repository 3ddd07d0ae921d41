//! The versions of UCP that we speak.

use crate::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Version {
    #[serde(rename = "2026-01-11")]
    January11,
    #[serde(rename = "2026-01-23")]
    January23,
    #[serde(rename = "2026-04-08")]
    April8,
    #[serde(rename = "2026-08-25")]
    August25,
}

impl Version {
    pub const NEWEST_FIRST: [Self; 4] =
        [Self::August25, Self::April8, Self::January23, Self::January11];

    pub fn date(self) -> &'static str {
        match self {
            Self::January11 => "2026-01-11",
            Self::January23 => "2026-01-23",
            Self::April8 => "2026-04-08",
            Self::August25 => "2026-08-25",
        }
    }

    pub fn is_january(self) -> bool {
        self < Self::April8
    }
}
