//! Ends a reservation and a credential once the stage has no more use for them.

use super::leased::LeasedTransaction;
use super::record::{Stage, TransactionRecord};
use crate::checkout::error::Result;
use crate::checkout::spending;
use crate::limits::{Amount, Ledger, Spend};

pub async fn run(leased: &LeasedTransaction<'_>) -> Result<()> {
    let transaction = leased.read();
    let is_approved = transaction.stage == Stage::Approved;
    let may_be_used = is_approved || transaction.credential_sent || transaction.is_completing();
    if transaction.is_final() || !may_be_used {
        withdraw_credential(leased).await?;
    }
    if transaction.is_final() || !(is_approved || transaction.can_be_ordered()) {
        end_reservation(leased, &transaction).await?;
    }
    Ok(())
}

pub async fn withdraw_credential(leased: &LeasedTransaction<'_>) -> Result<()> {
    let (transaction, handlers) = (leased.read(), &leased.service.payment_handlers);
    // The merchant may capture a placed order later, and needs the credential for that.
    if let Some(issued) = &transaction.issued
        && transaction.stage != Stage::Confirmed
        && let Some(handler) = handlers.iter().find(|handler| handler.name() == issued.handler)
    {
        handler.revoke(leased.host, &issued.reference).await;
    }
    leased.write(|transaction| transaction.issued = None).await
}

async fn end_reservation(leased: &LeasedTransaction<'_>, record: &TransactionRecord) -> Result<()> {
    let (Some(reservation), Some(card_id)) = (&record.reservation, &record.card_id) else {
        return Ok(());
    };
    let (key, id) = (spending::ledger_key(card_id), &reservation.id);
    let ledger = Ledger::new(leased.host, &key);
    if record.stage == Stage::Confirmed {
        ledger.commit(id, amount_paid(record).map(Amount::from), &[]).await?;
    } else {
        // An earlier holder's write may yet reach the ledger. It would reserve a released id
        // afresh, and for good, but it leaves a committed one alone. So this is committed at zero.
        ledger
            .reserve(&Spend { id: id.clone(), unit: spending::UNIT.into(), amount: 0 }, &[])
            .await?;
        ledger.commit(id, Some(0), &[]).await?;
    }
    leased.write(|transaction| transaction.reservation = None).await
}

/// What the merchant says was paid, which at its own page may be more than was reserved.
fn amount_paid(transaction: &TransactionRecord) -> Option<u64> {
    let checkout = transaction.checkout.as_ref()?;
    let (_, reserved) = transaction.reserved().filter(|it| it.0 == checkout.currency)?;
    // A merchant that has our credential can charge all of it, whatever it then reports.
    Some(checkout.total()?.max(if transaction.credential_sent { reserved } else { 0 }))
}
