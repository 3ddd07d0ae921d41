//! What the `farebox` command tells a person: a challenge or a payment explained, the history, and
//! the question before a dear payment.

mod consent;
mod explanation;
mod grant;
#[cfg(feature = "cli")]
mod history;
mod message;
mod offers;
mod payment;

pub(crate) use consent::{Consent, ConsentRequest, Threshold};
#[cfg(feature = "cli")]
pub(crate) use history::{closings, table};

use super::choice::QuotedOffer;
use super::errors::quoted;
use super::seller::Seller;
use super::{Chooser, Payer, SellerReply};
use crate::chain::presets;
use crate::common::*;
use crate::error::Spelling;
use crate::wire::SettleOutcome;
use explanation::Explanation;
use message::FoundMessage;

/// What a person pasted or saved, or the reply from a URL that they named.
#[apply(from_binding!)]
struct Sample {
    text: Option<String>,
    #[serde(default)]
    reply: SellerReply,
    seller: Option<String>,
}

#[apply(from_binding!)]
pub(crate) struct Inspection {
    sample: Sample,
    /// The challenge to which a payment is held.
    against: Option<Sample>,
    /// Without it, a payment is judged offline.
    rpc_url: Option<String>,
}

impl Payer {
    pub(crate) async fn inspect(
        &self,
        host: &dyn Host,
        given: Inspection,
        spelling: &Spelling,
    ) -> Result<Explanation, Error> {
        let seller = Seller::read(given.sample.seller.as_deref());
        let against = match given.against.map(FoundMessage::read).transpose()? {
            None => None,
            Some(FoundMessage::Challenge(challenge)) => Some(challenge),
            Some(_) => return Err(Error::argument("`against` must be a challenge.")),
        };
        Ok(match FoundMessage::read(given.sample)? {
            FoundMessage::Payment(payment, echo) => {
                let rpc_url = given.rpc_url.as_deref().map(str::trim);
                let mut out = payment::explain(host, &payment, against.or(echo), rpc_url).await;
                out.notes.iter_mut().for_each(|note| *note = spelling.write(note));
                out
            }
            _ if against.is_some() => {
                return Err(Error::argument("`against` is for a payment, and this is not one."));
            }
            FoundMessage::Challenge(challenge) => {
                let chooser = Chooser { payer: self, host, challenge, seller };
                let (quote, _) = chooser.choose().await?;
                offers::explain(&chooser.challenge, quote.spelt(spelling))
            }
            FoundMessage::Receipt(receipt) => explain_receipt(&receipt),
        })
    }
}

fn explain_receipt(receipt: &SettleOutcome) -> Explanation {
    let mut out = Explanation::new("receipt", "A seller's receipt");
    out.fact("Network", receipt.network.as_deref().map(network_name));
    out.fact("Payer", receipt.payer.as_deref().map(quoted));
    out.fact("Units", receipt.amount.as_deref().map(quoted));
    out.fact("Transaction", receipt.transaction.as_deref().map(quoted));
    if !receipt.success {
        let code = quoted(receipt.error_reason.as_deref().unwrap_or("unsettled"));
        out.defect(&code, quoted(receipt.error_message.as_deref().unwrap_or("It failed.")));
    }
    out.conclude("The seller says that it was paid.", "The seller says that it was not paid:")
}

fn price_of(offer: &QuotedOffer) -> String {
    let token = quoted(offer.symbol.as_ref().unwrap_or(&offer.asset));
    match &offer.amount_formatted {
        Some(whole) => format!("{whole} {token}"),
        None => format!("{} units of {token}", offer.amount),
    }
}

fn chain_id(network: &str) -> Option<u64> {
    presets::evm_chain_id(&presets::caip2(network))
}

fn network_name(network: &str) -> String {
    match chain_id(network).and_then(presets::by_id) {
        Some(chain) if chain.testnet => format!("{} (a testnet)", chain.name),
        Some(chain) => chain.name.into(),
        None => quoted(network),
    }
}
