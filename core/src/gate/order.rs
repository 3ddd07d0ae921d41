//! What a protocol or a transport asks of the gate, and what it gets back.

use super::machine::Ending;
use super::price::Quotes;
use super::record::PaymentRecord;
use super::{Discovery, Endpoint, Likeness, PassOffer, PassPlan, PassUse, Price, Site};
use crate::chain::sign_in::SignIn;
use crate::common::*;

const MAX_TOOL_CHARS: usize = 200;

/// What is for sale in one request.
#[derive(Default)]
pub struct Item<'a> {
    pub url: &'a str,
    /// Replaces the gate's own price.
    pub price: Option<Price>,
    /// JSON text, given to a price that is a function.
    pub arguments: Option<&'a str>,
    /// Replaces `arguments` there, and has more than the payment is bound to.
    pub priced_by: Option<&'a str>,
    /// A hash of what else a function may have priced it by, such as its headers.
    pub circumstances: Option<B256>,
    pub quotes: Quotes,
    /// Replaces the gate's own, even with nothing.
    pub pass: Option<&'a Option<PassPlan>>,
    /// `None` where a buyer cannot sign in, so that no pass is sold.
    pub site: Option<Site>,
    pub endpoint: Endpoint<'a>,
    /// What the books call it, if not what `endpoint` and `url` say.
    pub name: Option<&'a str>,
    /// Replaces the gate's own, even with nothing.
    pub discovery: Option<&'a Option<Discovery>>,
}

impl Item<'_> {
    /// A tool's name, a route's method and path, or a resource's URL. A query may hold arguments.
    pub(super) fn tool(&self) -> Option<String> {
        let (url, path) = (self.url.split(['?', '#']).next().unwrap_or_default(), self.path());
        let name = match self.endpoint {
            Endpoint::Http { method } => format!("{method} {}", self.name.unwrap_or(&path)),
            Endpoint::Mcp { tool } => self.name.unwrap_or(tool).into(),
            Endpoint::Agent | Endpoint::Unknown => self.name.unwrap_or(url).into(),
        };
        (!name.trim().is_empty()).then(|| crate::books::Sale::plain(name.trim(), MAX_TOOL_CHARS))
    }

    pub(super) fn path(&self) -> String {
        let url = self.url.split(['?', '#']).next().unwrap_or_default();
        let after_host =
            |rest: &'_ str| rest.find('/').map_or("/".into(), |at| String::from(&rest[at..]));
        url.split_once("://").map_or(url.into(), |(_, rest)| after_host(rest))
    }
}

/// One request to a gate.
pub struct Order<'a> {
    pub item: &'a Item<'a>,
    /// The error says why a payment that was sent cannot be read, or is `None` if none was.
    pub credential: Result<Credential, Option<Reason>>,
    /// `Some(None)` if one was sent that cannot be read. Beside a payment it is ignored.
    pub sign_in: Option<Option<SignIn>>,
    /// `None` for a bare verification, which settles and leaves the work to the caller.
    pub job: Option<Job<'a>>,
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// A hash of everything in the request that decides its result. A payment buys only this.
    pub fingerprint: B256,
    pub tool: &'a dyn Tool,
}

/// The work being sold.
#[async_trait]
pub trait Tool: Sync {
    async fn run(&self, host: &dyn Host, context: RunContext) -> Run;

    /// Recorded with the first claim, if the job's fingerprint may differ at the next try.
    fn likeness(&self) -> Option<&Likeness> {
        None
    }

    /// Whether this may be the request that was recorded, although its fingerprint is another.
    fn resembles(&self, _fingerprint: B256, _likeness: Option<&Likeness>) -> bool {
        false
    }

    /// Whether its result is a stream that the transport can meter with [`super::Gate::meter_stream`].
    fn is_still_writing(&self) -> bool {
        false
    }

    /// Asked just before a result is recorded as delivered.
    async fn handover(&self, host: &dyn Host, output: &Output) -> Handover;

    /// Whether what is stored only describes a result, which a new run then has to give.
    fn must_run_again(&self, _stored: &str) -> bool {
        false
    }

    /// Whether a stored result answers this request. If not, the tool is run again.
    async fn can_resend(&self, _host: &dyn Host, _stored: &str, _context: RunContext) -> bool {
        true
    }
}

#[apply(to_binding!)]
#[derive(Debug, Clone)]
pub struct RunContext {
    /// `None` when the payment settles after the run, and when there is none.
    pub receipt: Option<Receipt>,
    /// Who pays, or holds the pass. `None` for a free call.
    pub payer: Option<String>,
    /// The price was zero, so nothing was paid.
    pub free: bool,
    /// Present for a call on a pass, which an earlier payment bought.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<PassUse>,
    /// The same for every run of one payment.
    pub idempotency_key: String,
    /// 1 for the payment's first run.
    pub attempt: u32,
    /// The most that the run may charge, on a gate that meters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_amount: Option<String>,
    /// In Unix milliseconds, by when a run that is paid for afterwards should end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Millis>,
    /// The price of this payment is only a ceiling.
    #[serde(skip)]
    pub expects_charge: bool,
}

impl RunContext {
    /// Whether what the run reports may be what is charged.
    pub fn may_be_metered(&self) -> bool {
        self.max_amount.is_some() && self.receipt.is_none() && !self.is_uncharged()
    }

    pub fn is_uncharged(&self) -> bool {
        self.free || self.pass.is_some()
    }
}

pub enum Run {
    Done(Output),
    /// With the tool's own account of the failure, if it gave one.
    Failed(Option<String>),
    /// The tool has this question. The buyer answers by repeating the request, payment and all.
    Asked(String),
    /// It did nothing but send the buyer on, to the request with the fingerprint `to`.
    Moved {
        to: B256,
        output: String,
    },
}

#[derive(Default)]
pub struct Output {
    /// Opaque to the gate. Empty if the transport found the result too large to keep.
    pub text: String,
    /// `text` is not the whole result, as with a stream, so it cannot be delivered again.
    pub once_only: bool,
}

/// What becomes of a result that is ready to leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handover {
    Whole,
    /// The run is still writing it. The transport calls `Gate::end_stream` when that stops.
    Begun,
    /// The buyer has gone, and may collect later. A once-only result must now be dropped.
    Missed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StreamEnd {
    /// With the result, unless it is too large to keep.
    Complete(Option<String>),
    BuyerLeft,
    Failed,
}

/// A metered stream, while it flows.
#[async_trait]
pub trait Outflow: Sync {
    /// Waits until it has stopped.
    async fn ended(&self, host: &dyn Host) -> StreamEnd;

    /// Breaks it off, so that its buyer can tell that it is incomplete.
    async fn cut(&self, host: &dyn Host);
}

/// A request for payment.
pub struct Challenge {
    pub offers: Vec<Terms>,
    /// A secret for the buyer to bring back with its payment.
    pub ticket: String,
    /// Why the payment that was sent does not do.
    pub refusal: Option<Refusal>,
    pub pass: Option<PassOffer>,
}

/// `C` is the challenge, which a protocol turns into its own.
pub enum Answer<C = Challenge> {
    Challenge(C),
    Invalid {
        refusal: Refusal,
        challenge: C,
    },
    /// `output` is empty for a bare verification.
    Served {
        receipt: Receipt,
        output: String,
    },
    /// What a run gave that needed no payment: its result, its own error or its question.
    Uncharged {
        output: String,
        /// The pass that it has counted against.
        pass: Option<PassUse>,
    },
    /// The run failed, asked a question or cannot be tried now.
    /// With a receipt, the buyer has been charged.
    Unserved {
        receipt: Option<Receipt>,
        output: Option<String>,
        problem: Problem,
    },
    Problem(Problem),
}

impl Answer {
    pub(super) fn of(
        ending: Ending,
        record: &PaymentRecord,
        output: String,
    ) -> Result<Self, PaymentError> {
        let receipt = record.receipt();
        match ending {
            Ending::Served => Ok(Self::Served {
                receipt: receipt.or_else(|| record.open_receipt()).ok_or(ProblemKind::Pending)?,
                output,
            }),
            Ending::Unserved(output, problem) => Ok(Self::Unserved { receipt, output, problem }),
            Ending::Error(error) => Err(error),
        }
    }

    pub fn map_challenge<C>(self, write: impl FnOnce(Challenge) -> C) -> Answer<C> {
        match self {
            Self::Challenge(challenge) => Answer::Challenge(write(challenge)),
            Self::Invalid { refusal, challenge } => {
                Answer::Invalid { refusal, challenge: write(challenge) }
            }
            Self::Served { receipt, output } => Answer::Served { receipt, output },
            Self::Unserved { receipt, output, problem } => {
                Answer::Unserved { receipt, output, problem }
            }
            Self::Uncharged { output, pass } => Answer::Uncharged { output, pass },
            Self::Problem(problem) => Answer::Problem(problem),
        }
    }
}
