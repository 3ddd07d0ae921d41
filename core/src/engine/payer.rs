//! The `payer` service.

use super::{Environment, Returned, Serve};
use crate::common::*;
use crate::error::Spelling;
use crate::payer::{
    Budget, ChannelReport, Excerpt, Paid, PayCall, Payer, PaymentEntry, Quote, ReplyHead,
    SellerReply,
};

operations! {
    /// A buyer's keys, policy and budget.
    enum PayerOperation for "payer" {
        /// Pays the challenge in a reply, repeating the request through `send`. Unless it fails,
        /// the latest reply is the caller's.
        Pay(PayCall) -> Paid
            where calls { send(crate::payer::Resend) -> SellerReply }
            where may_call { approve(Quote) -> bool, canceled(()) -> () },
        /// How much of a reply to read and report. It needs no effect.
        Excerpt(ReplyHead) -> Excerpt,
        /// What paying would come to, or null if the reply holds no challenge.
        Quote(QuoteRequest) -> Option<Quote>,
        Budget() -> Budget,
        History(HistoryRange) -> Vec<PaymentEntry>,
        /// Frees the channel of a stream that `pay` named.
        EndStream(String) -> (),
        /// As `pay`, but it answers the challenge by asking for the rest of the seller's channels.
        AskForRefunds(PayCall) -> Paid
            where calls { send(crate::payer::Resend) -> SellerReply },
        CloseChannels() -> Vec<ChannelReport>,
    }
    exports { Quote, Budget, PaymentEntry, ChannelReport }
}

#[apply(from_binding!)]
pub(super) struct QuoteRequest {
    reply: SellerReply,
    seller: Option<String>,
}

#[apply(from_binding!)]
pub(super) struct HistoryRange {
    limit: Option<u64>,
    before: Option<u64>,
}

pub(super) struct PayerService {
    pub payer: Payer,
    pub spelling: Spelling,
}

pub(super) fn create(options: Options, environment: &Environment) -> Result<PayerService, Error> {
    let payer = Payer::new(options, environment.deployment())?;
    Ok(PayerService { payer, spelling: environment.spelling() })
}

impl Serve for PayerService {
    type Operation = PayerOperation;

    fn warnings(&self) -> Vec<String> {
        self.payer.warnings.clone()
    }

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        let payer = &self.payer;
        Ok(match operation {
            PayerOperation::Pay(call, returns) => returns.value(payer.pay(host, &call).await?),
            PayerOperation::Excerpt(head, returns) => returns.value(head.excerpt()),
            PayerOperation::Quote(QuoteRequest { reply, seller }, returns) => {
                let quote = payer.quote(host, &reply, seller.as_deref()).await?;
                returns.value(quote.map(|quote| quote.spelt(&self.spelling)))
            }
            PayerOperation::EndStream(stream, returns) => {
                payer.end_stream(host, &stream).await;
                returns.value(())
            }
            PayerOperation::AskForRefunds(call, returns) => {
                returns.value(payer.ask_for_refunds(host, &call).await?)
            }
            PayerOperation::CloseChannels(returns) => {
                let reports = payer.close_channels(host, &|_| true).await?.into_iter();
                returns.value(reports.map(|it| it.spelt(&self.spelling)).collect())
            }
            PayerOperation::Budget(returns) => returns.value(payer.budget(host).await?),
            PayerOperation::History(HistoryRange { limit, before }, returns) => {
                returns.value(payer.history(host, limit, before).await?)
            }
        })
    }
}
