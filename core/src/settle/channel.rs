//! What a sender says of a call of the channels contract. The contract makes each call safe to
//! repeat, and only its state is believed, so a word here decides no more than how long to wait.

use super::error_reply::ErrorReply;
use super::verdict::{RawReply, is_transaction_id, no_answer};
use crate::common::*;
use crate::wire::Meaning;
use crate::wire::channel::CODE_PREFIX;

#[derive(Debug, Clone, PartialEq)]
pub enum Sent {
    Mined(String),
    /// It may be on its way, perhaps in this transaction.
    Unknown(Option<String>),
    /// A refusal says that the call itself would fail, and a problem that the sender did.
    Refused(PaymentError),
}

impl Sent {
    pub fn transaction(&self) -> Option<&str> {
        match self {
            Self::Mined(hash) | Self::Unknown(Some(hash)) => Some(hash),
            _ => None,
        }
    }
}

/// The official facilitator's reasons for a call that would fail, with our words for each.
const REFUSALS: [(&str, Reason); 16] = [
    ("insufficient_balance", Reason::InsufficientFunds),
    ("permit2_allowance_required", Reason::AllowanceRequired),
    ("payload_authorization_valid_before", Reason::Expired),
    ("permit2_deadline_expired", Reason::Expired),
    ("payload_authorization_valid_after", Reason::NotYetValid),
    ("receive_authorization_signature", Reason::SignatureInvalid),
    ("permit2_invalid_signature", Reason::SignatureInvalid),
    ("permit2_invalid_spender", Reason::WrongSpender),
    ("permit2_amount_mismatch", Reason::SettlementRefused),
    ("cumulative_exceeds_balance", Reason::OverBalance),
    ("deposit_simulation_failed", Reason::SettlementRefused),
    ("claim_simulation_failed", Reason::SettlementRefused),
    ("settle_simulation_failed", Reason::SettlementRefused),
    ("refund_simulation_failed", Reason::SettlementRefused),
    ("refund_no_balance", Reason::NothingLeft),
    ("nothing_to_settle", Reason::SettlementRefused),
];

pub(super) fn read_sent(host: &dyn Host, reply: RawReply) -> Sent {
    let failed = || Sent::Refused(ProblemKind::SettlementFailed.into());
    let (status, body) = match reply {
        Ok(reply) => reply,
        Err(failure) => {
            host.report(no_answer(failure));
            return if failure.kind == FailureKind::Unsent {
                failed()
            } else {
                Sent::Unknown(None)
            };
        }
    };
    let members = RawObject::parse(&body).unwrap_or_default();
    let transaction = members.read::<String>("transaction").filter(|it| is_transaction_id(it));
    if members.read("success") == Some(true) {
        return transaction.map_or(Sent::Unknown(None), Sent::Mined);
    }
    let said = ErrorReply::read(status, &members);
    let code = said.code().unwrap_or_default();
    let own_code = code.strip_prefix(CODE_PREFIX);
    if let Some((_, cause)) = REFUSALS.iter().find(|(it, _)| own_code == Some(it)) {
        return Sent::Refused(PaymentError::Refused(Refusal {
            code: code.into(),
            detail: cause.detail(),
        }));
    }
    if let Some(Meaning::Buyer(cause)) = said.meaning().filter(|_| transaction.is_none()) {
        return Sent::Refused(cause.into());
    }
    if code == ProblemKind::TooManyTransfers.code() {
        return Sent::Refused(ProblemKind::TooManyTransfers.into());
    }
    if code != ProblemKind::Pending.code() {
        host.report(said.report());
    }
    // Every other reason of the scheme's own comes before anything is sent.
    let is_unsent = said.is_turned_away()
        || matches!(said.meaning(), Some(Meaning::Seller | Meaning::Facilitator))
        || own_code.is_some() && !said.is_revert();
    if is_unsent && transaction.is_none() { failed() } else { Sent::Unknown(transaction) }
}
