//! The refund wallet's settings, and what the seller asks of one refund.

use crate::books::{Sale, SaleState, millis_of};
use crate::chain::options::Keys;
use crate::common::*;
use crate::gate::Gate;
use crate::gate::booking::RefundRecord;

use crate::gate::record::PaymentRecord;
use crate::options::Money;
use crate::rail::{Refunder, Route};

const MAX_REASON_CHARS: usize = 500;

options! {
    /// The wallet from which buyers are repaid.
    pub struct RefundOptions {
        /// A key or a signer, or a list with one for each family of chains.
        key: Keys = "the private key or the signer of the wallet that pays refunds",
        /// How long a sale is owed before it is repaid. Until then its buyer can collect. Default: 3600.
        after_seconds: Option<Whole<0, 31_536_000>>,
        /// The most to send back in any 24 hours, in whole tokens, for each token. Default: no limit.
        max_per_day: Option<Money>,
        /// `false` repays only the sales that are given to `refund`.
        automatic: Option<bool>,
    }

    /// One refund.
    pub struct RefundArguments {
        /// In whole tokens, such as `0.05`. Default: all that has not been refunded.
        amount: Option<Money>,
        /// For the books. The buyer does not see it. At most 500 characters.
        reason: Option<Setting<String>>,
        /// A second call with the same key makes no second refund.
        idempotency_key: Option<String>,
        /// Refuse if the buyer has had its result.
        if_owed: Option<bool>,
        /// Sends nothing, and records the refund that you made in this transaction.
        transaction: Option<Setting<String>>,
    }
}

pub struct Refunds {
    /// `None` if no sale is repaid unasked.
    pub after: Option<Millis>,
    pub wallets: Vec<Wallet>,
}

/// The refund wallet, for one `accept` entry.
pub struct Wallet {
    pub route: Route,
    pub refunder: Box<dyn Refunder>,
    pub max_per_day: Option<U256>,
    /// When the operator was last told that it cannot pay.
    pub reported_at: Mutex<Option<Millis>>,
}

/// A refund that has been asked for.
#[derive(Clone, Default)]
pub struct RefundRequest {
    pub amount: Option<Money>,
    pub reason: Option<String>,
    pub key: Option<B256>,
    pub if_owed: bool,
    /// The seller has made the refund itself, in this transaction.
    pub made_in: Option<String>,
    /// The reconciler asks, and waits for nothing.
    pub is_automatic: bool,
    /// It is tried even if it was refused a short while ago.
    pub is_insistent: bool,
}

impl Refunds {
    pub fn new(given: &RefundOptions, wallets: Vec<Wallet>) -> Result<Self, Error> {
        if wallets.is_empty() {
            return Err(Error::config(
                "`refunds` works on EVM chains and Solana, and this gate has neither.",
            ));
        }
        let after = given.after_seconds.map_or(HOUR, |it| it.0 * 1000);
        Ok(Self { after: (given.automatic != Some(false)).then_some(after), wallets })
    }
}

impl Wallet {
    pub fn new(
        given: &RefundOptions,
        route: &Route,
        refunder: Box<dyn Refunder>,
    ) -> Result<Self, Error> {
        let max_per_day =
            given.max_per_day.as_ref().map(|it| read_amount(it, route)).transpose()?;
        Ok(Self { route: route.clone(), refunder, max_per_day, reported_at: Mutex::default() })
    }
}

pub fn read_amount(given: &Money, route: &Route) -> Result<U256, Error> {
    let text = given
        .text()
        .map_err(|_| given.error("must be a string in whole tokens, such as \"0.05\""))?;
    let number = route.without_currency(&text).map_err(|problem| given.error(problem))?;
    match amount::parse(&number, route.decimals).map_err(|problem| given.error(problem))? {
        U256::ZERO => Err(given.error("must be more than zero")),
        units => Ok(units),
    }
}

impl RefundRequest {
    pub fn read(given: RefundArguments) -> Result<Self, Error> {
        if let Some(long) =
            given.reason.as_ref().filter(|it| it.value.chars().count() > MAX_REASON_CHARS)
        {
            return Err(long.error("is over 500 characters. Shorten it"));
        }
        if let Some(empty) = given.transaction.as_ref().filter(|it| it.value.is_empty()) {
            return Err(empty.error("is empty. Leave it out to have the refund sent"));
        }
        let made_in = given.transaction.map(|it| Sale::spell(&it.value));
        Ok(Self {
            amount: given.amount,
            reason: given.reason.map(|it| Sale::plain(&it.value, MAX_REASON_CHARS)),
            key: given.idempotency_key.map(keccak256),
            made_in,
            if_owed: given.if_owed == Some(true),
            is_automatic: false,
            is_insistent: true,
        })
    }

    /// Checks and respells the transaction of a refund that the seller has made itself, by the form
    /// of the payment's own. A slip would cancel a debt for good.
    pub fn beside(&self, payment: Option<&str>) -> Result<Self, Error> {
        let Some(given) = &self.made_in else { return Ok(self.clone()) };
        let paid_in = Sale::spell(payment.unwrap_or_default());
        let made_in = match paid_in.starts_with("0x") && paid_in.parse::<B256>().is_ok() {
            true => given.parse::<B256>().ok().map(|hash| hash.to_string()),
            false => {
                (2 * given.len() > paid_in.len() && !given.contains(' ')).then(|| given.clone())
            }
        };
        let wrong = |problem| {
            Error::argument(format!("`transaction` {problem}. Give the refund's own transaction."))
        };
        match made_in.ok_or_else(|| wrong("is not of the form that this sale's chain has"))? {
            same if same == paid_in => Err(wrong("is the payment itself")),
            made_in => Ok(Self {
                key: self.key.or(Some(keccak256(&made_in))),
                made_in: Some(made_in),
                ..self.clone()
            }),
        }
    }

    /// What its sale keeps of it. With no wallet, it has been made already.
    pub fn record(&self, amount: U256, began_at: Millis, wallet: Option<&Wallet>) -> RefundRecord {
        let account = wallet.map(|it| it.refunder.account()).unwrap_or_default();
        let (reason, key, transaction) = (self.reason.clone(), self.key, self.made_in.clone());
        RefundRecord {
            amount,
            began_at,
            account,
            reason,
            key,
            is_automatic: self.is_automatic,
            journal: None,
            transaction,
        }
    }

    pub fn automatic(is_insistent: bool) -> Self {
        let reason = Some("The buyer paid and had no result.".into());
        Self { reason, if_owed: true, is_automatic: true, is_insistent, ..Self::default() }
    }
}

impl Gate {
    pub(in crate::gate) fn wallet_for(&self, network: &str, asset: &str) -> Option<&Wallet> {
        let wallets = &self.refunds.as_ref()?.wallets;
        wallets.iter().find(|it| it.route.network == network && it.route.has_asset(asset))
    }

    /// When this gate is to repay a sale unasked, if ever. It repays only what was paid to its own
    /// address, since the store may hold other sellers' debts.
    pub(in crate::gate) fn refund_at(&self, sale: &Sale) -> Option<Millis> {
        let after = self.refunds.as_ref()?.after?;
        let wallet = self.wallet_for(&sale.network, &sale.asset)?;
        let is_debt = sale.state == SaleState::Owed && !sale.owed().is_zero();
        (is_debt && wallet.route.pay_to == sale.pay_to).then(|| millis_of(&sale.updated_at) + after)
    }

    /// [`Gate::refund_at`] for a record. Building its sale is spared where nothing is owed.
    pub(in crate::gate) fn refund_time_of(&self, record: &PaymentRecord) -> Option<Millis> {
        let is_owed = record.booking.state == Some(SaleState::Owed);
        self.refund_at(&is_owed.then(|| record.sale())??)
    }
}
