//! The `cli` service: a payer, and what the `farebox` command adds to it.

use super::payer::{self, HistoryRange, PayerOperation, PayerService, QuoteRequest};
use super::{Environment, Returned, Serve};
use crate::common::*;
use crate::guard::{Guard, PrivateAddresses, WebUrl};
use crate::options::Group;
use crate::payer::cli::{Consent, ConsentRequest, Inspection, Threshold, closings, table};
use crate::payer::{Budget, Excerpt, Paid, PayCall, PaymentEntry, PolicyAmount, Quote, ReplyHead};

operations! {
    /// A payer with two more options, `askAbove` and `allowPrivateAddresses`.
    enum CliOperation for "cli" {
        /// This and the next six are the payer's.
        Pay(PayCall) -> Paid
            where calls { send(crate::payer::Resend) -> crate::payer::SellerReply }
            where may_call { approve(Quote) -> bool, canceled(()) -> () },
        Excerpt(ReplyHead) -> Excerpt,
        Quote(QuoteRequest) -> Option<Quote>,
        Budget() -> Budget,
        History(HistoryRange) -> Vec<PaymentEntry>,
        EndStream(String) -> (),
        AskForRefunds(PayCall) -> Paid
            where calls { send(crate::payer::Resend) -> crate::payer::SellerReply },
        /// Closes the channels, as far as they can be now.
        Close() -> Printout,
        /// Whether to ask the person before a payment, and what to say.
        Consent(ConsentRequest) -> Consent,
        /// Whether the operator lets an origin lead to a private address.
        MayBePrivate(String) -> bool,
        /// Explains a challenge, a payment or a receipt.
        Inspect(Inspection) -> Printout,
        /// The history, for a range as a person typed it.
        Statement(TypedRange) -> Printout,
    }
}

/// What a command prints, without and with `--json`.
#[apply(to_binding!)]
pub(super) struct Printout {
    text: String,
    json: Box<RawValue>,
    /// False if a payment would be declined or refused, or a channel is not closed.
    is_sound: bool,
}

#[apply(from_binding!)]
pub(super) struct TypedRange {
    limit: Option<String>,
    before: Option<String>,
}

options! {
    struct CliOptions {
        allow_private_addresses: Option<PrivateAddresses>,
        ask_above: Option<PolicyAmount>,
    }
}

pub(super) struct CliService {
    service: PayerService,
    threshold: Threshold,
    guard: Guard,
}

pub(super) fn create(mut options: Options, environment: &Environment) -> Result<CliService, Error> {
    let own = CliOptions::take(&mut options)?;
    let (guard, ask_above) =
        (Guard::new(own.allow_private_addresses)?, own.ask_above.map(|it| it.0));
    let service = payer::create(options, environment)?;
    Ok(CliService { threshold: Threshold::new(&service.payer, ask_above)?, service, guard })
}

impl Serve for CliService {
    type Operation = CliOperation;

    fn warnings(&self) -> Vec<String> {
        self.service.warnings()
    }

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        let PayerService { payer, spelling } = &self.service;
        let operation = match operation {
            CliOperation::Pay(call, returns) => PayerOperation::Pay(call, returns),
            CliOperation::Excerpt(head, returns) => PayerOperation::Excerpt(head, returns),
            CliOperation::Quote(request, returns) => PayerOperation::Quote(request, returns),
            CliOperation::Budget(returns) => PayerOperation::Budget(returns),
            CliOperation::History(range, returns) => PayerOperation::History(range, returns),
            CliOperation::EndStream(stream, returns) => PayerOperation::EndStream(stream, returns),
            CliOperation::AskForRefunds(call, returns) => {
                PayerOperation::AskForRefunds(call, returns)
            }
            CliOperation::Close(returns) => {
                // An agent chose these URLs.
                let may_be_private = |url: &str| {
                    WebUrl::parse(url).is_some_and(|url| self.guard.allows_private(&url))
                };
                let reports = payer.close_channels(host, &may_be_private).await?.into_iter();
                let reports: Vec<_> = reports.map(|it| it.spelt(spelling)).collect();
                let (text, is_sound) =
                    (closings(&reports), reports.iter().all(|it| it.is_closed()));
                return Ok(returns.value(Printout { text, json: to_raw(&reports), is_sound }));
            }
            CliOperation::Consent(request, returns) => {
                return Ok(returns.value(self.threshold.judge(request, spelling)?));
            }
            CliOperation::MayBePrivate(origin, returns) => {
                let url = WebUrl::parse(&origin);
                let url = url.ok_or_else(|| Error::argument("Give an http or https URL."))?;
                return Ok(returns.value(self.guard.allows_private(&url)));
            }
            CliOperation::Inspect(inspection, returns) => {
                let found = payer.inspect(host, inspection, spelling).await?;
                let (text, is_sound) = (found.text(), found.is_sound());
                return Ok(returns.value(Printout { text, json: to_raw(&found), is_sound }));
            }
            CliOperation::Statement(TypedRange { limit, before }, returns) => {
                let (limit, before) =
                    (count("limit", limit, 1_000)?, count("before", before, (1 << 53) - 1)?);
                let entries = payer.history(host, limit, before).await?;
                let locked = spelling.write(&payer.describe_locked(host).await?);
                let (text, json) = (table(&entries) + &locked, to_raw(&entries));
                return Ok(returns.value(Printout { text, json, is_sound: true }));
            }
        };
        self.service.serve(host, operation).await
    }
}

fn count(name: &str, typed: Option<String>, max: u64) -> Result<Option<u64>, Error> {
    typed.map(|text| Setting { name: name.into(), value: text.into() }.integer(1, max)).transpose()
}
