//! The `sellerCli` service: what the `farebox` command does with a seller's books.

use super::{Returned, Serve};
use crate::command::{self, Ending, Listing, Repayment};
use crate::common::*;
use crate::dashboard::{Dashboard, DashboardRequest, DashboardResponse};

operations! {
    /// The books in a store, for a person. `print` writes to stdout, and gives true once the text
    /// has been taken, or false if nobody reads any more.
    enum SellerCliOperation for "sellerCli" {
        Sales(Listing) -> Ending where calls { print(String) -> bool },
        Totals(Listing) -> Ending where calls { print(String) -> bool },
        /// `ask` shows a question, and gives the line that is typed.
        Refund(Repayment) -> Ending where calls { print(String) -> bool, ask(String) -> String },
        /// Takes the port that is listened on, and gives the words that hold the link.
        Welcome(u16) -> String,
        Dashboard(DashboardRequest) -> DashboardResponse,
    }
}

options! {
    struct SellerCliOptions {
        store_name: String = "what to call the store",
    }
}

pub(super) struct SellerCli {
    store_name: String,
    dashboard: Dashboard,
}

pub(super) fn create(options: Options) -> Result<SellerCli, Error> {
    let SellerCliOptions { store_name } = options.whole()?;
    Ok(SellerCli { dashboard: Dashboard::new(&store_name), store_name })
}

impl Serve for SellerCli {
    type Operation = SellerCliOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use SellerCliOperation::*;
        let store = &self.store_name;
        let (ending, returns) = match operation {
            Sales(listing, returns) => (command::sales(host, listing, store).await, returns),
            Totals(listing, returns) => (command::totals(host, listing, store).await, returns),
            Refund(repayment, returns) => (command::refund(host, repayment).await, returns),
            Welcome(port, returns) => return Ok(returns.value(self.dashboard.welcome(host, port))),
            Dashboard(request, returns) => {
                return Ok(returns.value(self.dashboard.answer(host, &request).await));
            }
        };
        Ok(returns.value(ending.map_err(command::with_flags)?))
    }
}
