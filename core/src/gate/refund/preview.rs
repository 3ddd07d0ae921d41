//! What a refund would do, so that a person can be asked first.

use super::{Plan, RefundArguments, RefundRequest, no_wallet, plan, record_of, voucher_lost};
use crate::books;
use crate::common::*;
use crate::gate::Gate;

/// A refund that has not begun.
pub struct NewRefund {
    pub amount: U256,
    /// The refund wallet's address. `None` if the refund is only to be recorded.
    pub account: Option<String>,
}

impl Gate {
    /// Refuses what [`Gate::refund`] would refuse without asking the chain, and writes nothing.
    /// `None` if this very refund has begun before.
    pub(crate) async fn preview_refund(
        &self,
        host: &dyn Host,
        id: B256,
        given: RefundArguments,
    ) -> Result<Option<NewRefund>, Error> {
        let request = RefundRequest::read(given).map_err(books::as_argument)?;
        let record = record_of(host, id).await?;
        let request = request.beside(record.transaction())?;
        let wallet = self.wallet_for(&record.terms.network, &record.terms.asset);
        let account = match request.made_in {
            Some(_) => None,
            None => Some(wallet.ok_or_else(|| no_wallet(&record))?.refunder.account()),
        };
        let is_lost = Self::sale(host, id).await?.channel.is_some_and(|it| !it.lost.is_zero());
        Ok(match plan(id, &record, &record, &request)? {
            Plan::Begin(_) if is_lost && account.is_some() => return Err(voucher_lost(id)),
            Plan::Begin(amount) => Some(NewRefund { amount, account }),
            Plan::Resume | Plan::Done => None,
        })
    }
}
