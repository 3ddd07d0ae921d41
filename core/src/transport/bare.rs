//! `challenge`, `verify` and `verifyObject`, for callers with a transport of their own.

use crate::common::*;
use crate::gate::{Gate, Item};
use crate::json::{stringify, to_base64};
use crate::protocol::x402::{self, Answer};
use crate::wire::{MAX_PAYMENT_BYTES, X402Challenge, X402Payment};

/// Room for several headers of the largest payment.
const MAX_HEADER_LIST_BYTES: usize = 8 * MAX_PAYMENT_BYTES;

#[apply(to_binding!)]
pub struct Challenge {
    #[cfg_attr(feature = "schema", schemars(with = "X402Challenge"))]
    challenge: Box<RawValue>,
    /// The challenge as the value of the `payment-required` header.
    required_header: String,
}

#[apply(to_binding!)]
#[serde(tag = "kind", rename_all_fields = "camelCase")]
pub enum Verdict {
    Paid {
        receipt: Receipt,
        receipt_header: String,
    },
    /// There was no payment, or none that could be read.
    Challenge(Unpaid),
    /// The payment was refused. `error` is a stable reason code.
    Invalid {
        error: String,
        detail: &'static str,
        #[serde(flatten)]
        unpaid: Unpaid,
    },
}

#[apply(to_binding!)]
pub struct Unpaid {
    #[serde(flatten)]
    challenge: Challenge,
    #[cfg_attr(feature = "schema", schemars(extend("const" = 402)))]
    status_code: u16,
}

impl Challenge {
    fn new(challenge: &X402Challenge) -> Self {
        let challenge = stringify(challenge);
        Self { required_header: to_base64(challenge.get()), challenge }
    }
}

pub async fn challenge(gate: &Gate, host: &dyn Host, url: &str) -> Result<Challenge, Error> {
    Ok(Challenge::new(&x402::challenge(gate, host, &Item { url, ..Item::default() }).await?))
}

/// `payment` is the JSON text of an object, of a header, or of a list whose first item is a header.
pub async fn verify(
    gate: &Gate,
    host: &dyn Host,
    url: &str,
    payment: Option<&str>,
) -> Result<Verdict, Error> {
    let payment = payment.ok_or(None).and_then(|text| {
        if text.len() > MAX_HEADER_LIST_BYTES {
            return Err(Some(Reason::TooLarge));
        }
        match serde_json::from_str::<Vec<String>>(text) {
            Ok(headers) => X402Payment::from_header(headers.first().ok_or(None)?),
            Err(_) => X402Payment::from_json(text),
        }
    });
    let unpaid = |challenge| Unpaid { challenge: Challenge::new(&challenge), status_code: 402 };
    match x402::sell(gate, host, &Item { url, ..Item::default() }, payment, None, None).await {
        Answer::Served { receipt, .. } => {
            Ok(Verdict::Paid { receipt_header: to_base64(&to_json(&receipt.outcome())), receipt })
        }
        Answer::Challenge(challenge) => Ok(Verdict::Challenge(unpaid(challenge))),
        Answer::Invalid { refusal, challenge } => {
            let (error, detail) = (refusal.code.to_string(), refusal.detail);
            Ok(Verdict::Invalid { error, detail, unpaid: unpaid(challenge) })
        }
        Answer::Uncharged { .. } => unreachable!("only a job runs"),
        Answer::Unserved { problem, .. } | Answer::Problem(problem) => Err(problem.into()),
    }
}
