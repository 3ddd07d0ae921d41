//! Where challenges, payments and receipts sit in each transport, in every dialect that we know.

mod a2a;
mod http;
mod mcp;
mod reply;

pub(super) use reply::SellerAnswer;
pub use reply::{Excerpt, ReplyHead, SellerReply};

use super::Challenge;
use super::challenge::PaymentDialect;
use crate::common::*;
use crate::wire::SettleOutcome;

/// What identifies a request.
#[apply(from_binding!)]
pub(super) enum SentRequest {
    Mcp(mcp::SentToolCall),
    Http(http::SentHttpRequest),
    A2a(a2a::SentMessage),
}

impl SentRequest {
    /// An HTTP request with no body.
    pub fn bare(method: &str) -> Self {
        Self::Http(http::SentHttpRequest::bare(method))
    }

    pub fn by_transport(&self) -> &dyn TransportRequest {
        match self {
            Self::Mcp(request) => request,
            Self::Http(request) => request,
            Self::A2a(request) => request,
        }
    }

    pub fn challenge(&self, reply: &SellerReply) -> Option<Challenge> {
        match self {
            Self::Mcp(_) => mcp::challenge(reply),
            Self::Http(_) => http::challenge(reply),
            Self::A2a(_) => a2a::challenge(reply),
        }
    }
}

/// A request, and how its transport carries a payment for it.
pub(super) trait TransportRequest: Sync {
    /// Leaves out `_meta`, headers and message ids, which change from one try to the next. `None`
    /// if the binding could not write the arguments down.
    fn identity(&self) -> Option<B256>;

    /// Its name in quotes and in the history.
    fn label(&self) -> String;

    /// Whether the user has put a payment in it.
    fn has_payment(&self) -> bool;

    /// What to add to it, to answer the challenge in `challenged`.
    fn attachment(
        &self,
        host: &dyn Host,
        payment: (&str, PaymentDialect),
        challenged: &SellerReply,
    ) -> RawObject;

    fn answer(&self, reply: &SellerReply) -> SellerAnswer;

    /// What to add to it to sign in. `None` if it has no place for that, or the user has filled it.
    fn sign_in(&self, _encoded: &str) -> Option<RawObject> {
        None
    }

    /// Its seller is the URL that was really reached.
    fn is_http(&self) -> bool {
        false
    }

    /// What to add to it to be challenged afresh, where each try needs a challenge of its own.
    fn reopening(&self, _: &dyn Host) -> Option<RawObject> {
        None
    }

    /// The HTTP methods by which its URL can be asked for a challenge, without repeating anything
    /// that could have an effect.
    fn harmless_methods(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where the same payment must go instead, if that is what the seller at the URL replied.
    fn moved_to(&self, _url: Option<&str>, _: &SellerReply) -> Option<String> {
        None
    }
}

/// Finds a challenge in a reply of any transport, or in a user's copy of one.
pub(super) fn challenge_in(reply: &SellerReply) -> Option<Challenge> {
    let bare = |reply: &SellerReply| {
        let text = reply.result.as_deref()?;
        match serde_json::from_str::<String>(text) {
            Ok(header) => Challenge::from_header(&header),
            Err(_) => Challenge::parse(text),
        }
    };
    [bare, http::challenge, mcp::challenge, a2a::challenge].iter().find_map(|find| find(reply))
}

/// The seller's account of a settlement, in a reply of any transport.
pub(crate) fn receipt_in(reply: &SellerReply) -> Option<SettleOutcome> {
    [http::receipt, mcp::receipt, a2a::receipt].iter().find_map(|find| find(reply))
}
