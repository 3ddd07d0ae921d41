//! The form in which chain families and their rails enter the registry.

use super::{Identity, Rails, Refunder, Setup};
use crate::common::*;

/// One `accept` entry, as the user wrote it.
pub struct AcceptEntry<'a> {
    pub chain: &'a Setting,
    pub token: &'a Setting,
    pub pay_to: &'a Setting,
    pub rpc_url: Option<String>,
}

/// The chains of one CAIP-2 namespace. `T` is an entry as the family has read it.
pub struct Family<T: 'static> {
    /// Its chains' names begin with it too, as `solana-devnet` does.
    pub namespace: &'static str,
    pub read: fn(&AcceptEntry, &Setup) -> Result<T, Error>,
    /// In the order in which they are offered.
    pub rails: &'static [RailKind<T>],
    /// Reads the family's own key out of `refunds.key`.
    pub refunder: ReadRefunder<T>,
}

type ReadRefunder<T> = fn(&T, &Setup, &Setting) -> Result<Box<dyn Refunder>, Error>;

/// One kind of rail on one family.
pub struct RailKind<T> {
    /// Adds those that the options ask for, if any, after the entry's earlier rails.
    pub add: fn(&T, &Setup, &mut Rails) -> Result<(), Error>,
    /// Identifies a payment with no rail at hand, so that its buyer can still collect after the
    /// offer is withdrawn. It is asked of every scheme, and gives `None` for another kind's.
    pub identify: fn(&Credential) -> Option<Identity>,
}

/// A [`Family`], whatever its `T`.
pub trait AnyFamily: Sync {
    fn namespace(&self) -> &'static str;
    fn rails(&self, entry: &AcceptEntry, setup: &Setup) -> Result<Rails, Error>;
    fn refunder(
        &self,
        entry: &AcceptEntry,
        setup: &Setup,
        keys: &Setting,
    ) -> Result<Box<dyn Refunder>, Error>;
    fn identify(&self, credential: &Credential) -> Option<Identity>;
}

impl<T> AnyFamily for Family<T> {
    fn namespace(&self) -> &'static str {
        self.namespace
    }

    fn rails(&self, entry: &AcceptEntry, setup: &Setup) -> Result<Rails, Error> {
        let (target, mut rails) = ((self.read)(entry, setup)?, Vec::new());
        self.rails.iter().try_for_each(|kind| (kind.add)(&target, setup, &mut rails))?;
        let none = || entry.chain.error("has no rail in this build that these options allow");
        if rails.is_empty() { Err(none()) } else { Ok(rails) }
    }

    fn refunder(
        &self,
        entry: &AcceptEntry,
        setup: &Setup,
        keys: &Setting,
    ) -> Result<Box<dyn Refunder>, Error> {
        (self.refunder)(&(self.read)(entry, setup)?, setup, keys)
    }

    fn identify(&self, credential: &Credential) -> Option<Identity> {
        self.rails.iter().find_map(|kind| (kind.identify)(credential))
    }
}
