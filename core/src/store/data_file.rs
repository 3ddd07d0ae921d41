//! The files that stand in for a `store` where memory would lose real money.

use crate::error::Error;
use crate::prelude::*;

/// A SQLite file in the user's data folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataFile {
    /// One for gates and facilitators, since they may share a relayer's nonces.
    Payments,
    /// The `farebox` command's too, since it may send from the same account.
    Ledger,
    /// The ledger, for the sake of its channels.
    Channels,
    /// The `farebox checkout` command's too, so that the keys it makes work.
    Checkout,
}

impl DataFile {
    /// Refuses a service that has only the default memory. A binding that has a disk opens the file
    /// named in `dataFile`, and creates the service again. Any other throws this.
    pub fn required(self) -> Error {
        let (name, loss) = match self {
            Self::Payments => (
                "payments.db",
                "Real money can be paid here, and in memory a restart would forget who has paid.",
            ),
            Self::Ledger => (
                "ledger.db",
                "`policy.chains` includes a mainnet, and in memory a restart would renew the budget.",
            ),
            Self::Channels => (
                "ledger.db",
                "`channels` is set, and in memory a restart would lose every deposit.",
            ),
            Self::Checkout => {
                ("checkout.db", "In memory, a restart would forget keys, cards, limits and orders.")
            }
        };
        Error::config(format!("`store` is missing. {loss}")).with("dataFile", name)
    }
}
