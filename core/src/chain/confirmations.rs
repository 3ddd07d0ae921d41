//! How deep a block must lie before what it shows is believed.

use super::options::MinConfirmations;
use crate::common::*;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Confirmations {
    /// What suits the chain.
    #[default]
    Usual,
    /// The transaction's own block counts as one.
    Blocks(u64),
    Safe,
    Finalized,
}

/// The chains whose newest blocks are replaced in ordinary running: the id, the blocks to wait
/// for, and how long those take. The counts are the least that Circle waits for before it moves
/// USDC off each chain. Every other preset has one sequencer, or final blocks.
const FORKING_CHAINS: [(u64, u64, Millis); 5] = [
    (1, 2, 20_000),   // Ethereum
    (50, 3, 10_000),  // XDC
    (51, 3, 10_000),  // XDC's testnet
    (56, 3, 5_000),   // BNB Smart Chain
    (137, 3, 10_000), // Polygon
];

impl Confirmations {
    pub fn of(given: &Option<MinConfirmations>) -> Result<Self, Error> {
        let Some(setting) = given else { return Ok(Self::Usual) };
        match setting.value.as_str().map(fold).as_deref() {
            Some("safe") => Ok(Self::Safe),
            Some("finalized" | "finalised") => Ok(Self::Finalized),
            _ => setting.integer(1, 1_000).map(Self::Blocks).map_err(|_| {
                setting.error("must be a whole number from 1 to 1000, \"safe\" or \"finalized\"")
            }),
        }
    }

    /// The name by which a node knows the newest block that is deep enough.
    pub fn tag(self) -> Option<&'static str> {
        match self {
            Self::Safe => Some("safe"),
            Self::Finalized => Some("finalized"),
            Self::Usual | Self::Blocks(_) => None,
        }
    }

    /// The blocks to count on an EVM chain. One, where a tag decides.
    pub fn blocks_on(self, chain_id: u64) -> u64 {
        match self {
            Self::Blocks(blocks) => blocks,
            _ => self.usual_on(chain_id).map_or(1, |(blocks, _)| blocks),
        }
    }

    /// Being in a block is enough.
    pub fn is_immediate_on(self, chain_id: u64) -> bool {
        self.tag().is_none() && self.blocks_on(chain_id) == 1
    }

    /// How long a block must stand without a successor to count all the same. A local fork of a
    /// chain mines only on demand, so a default that waited for more would wait for ever.
    pub fn patience_on(self, chain_id: u64) -> Option<Millis> {
        self.usual_on(chain_id).map(|(_, patience)| patience)
    }

    fn usual_on(self, chain_id: u64) -> Option<(u64, Millis)> {
        let found = FORKING_CHAINS.iter().find(|(id, ..)| *id == chain_id && self == Self::Usual);
        found.map(|(_, blocks, patience)| (*blocks, *patience))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(value: &str) -> Result<Confirmations, Error> {
        let json = alloc::format!(r#"{{"minConfirmations":{value}}}"#);
        Confirmations::of(&crate::options::Options::parse(&json)?.member("min_confirmations", "")?)
    }

    #[test]
    fn counts_and_tags_are_read_as_people_type_them() {
        use Confirmations::*;
        let typed = ["null", "3", r#"" 3 ""#, r#""Safe""#, r#""finalized\n""#, r#""finalised""#];
        let meant = [Usual, Blocks(3), Blocks(3), Safe, Finalized, Finalized];
        assert_eq!(typed.map(|value| read(value).unwrap()), meant);
        for wrong in ["0", "1001", "1.5", "true", r#""latest""#] {
            assert!(read(wrong).unwrap_err().message.contains(r#""safe" or "finalized""#));
        }
    }

    #[test]
    fn only_a_default_gives_way_to_time() {
        assert_eq!([1, 137, 8453].map(|id| Confirmations::Usual.blocks_on(id)), [2, 3, 1]);
        assert_eq!(Confirmations::Usual.patience_on(1), Some(20_000));
        assert_eq!(Confirmations::Blocks(2).patience_on(1), None);
        assert!(Confirmations::Blocks(1).is_immediate_on(1));
        assert!(!Confirmations::Safe.is_immediate_on(8453));
    }
}
