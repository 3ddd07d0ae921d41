//! Paying on channels: one deposit, and then a voucher for each call.
//!
//! `limits::channel` has the sums and their rules. `issue` leads to a stored voucher, `spend` sends
//! it, `upkeep` keeps the ledger in step with the chain, and `close` gets the rest back.

mod close;
mod issue;
mod refund;
mod report;
mod spend;
mod upkeep;

pub use report::ChannelReport;
pub(super) use spend::Rounds;

use super::asset::LEDGER_DECIMALS;
use super::errors::unsupported;
use super::evm::{ChannelSetup, EvmWallet};
use super::policy::{Policy, read_amounts};
use super::seller::Seller;
use super::{Allowed, AllowedChain, Asset, Chooser, Offer, PayerChannels, PolicyRule, Quote};
use crate::amount::parse_units;
use crate::common::*;
use crate::limits::{Amount, LedgerRecord};
use crate::wire::channel::MIN_DEPOSIT;
use alloy_primitives::B64;
use core::sync::atomic::{AtomicBool, Ordering};

/// Without a setting, a deposit is for so many calls, or for what the seller asks. It is never for
/// more than so many of the largest payment that the policy allows.
const USUAL_CALLS: Amount = 10;
/// After a seller has refused a payment on a channel, its other offers come first for this long.
const SHUNNED_FOR: Millis = 10 * MINUTE;

/// What the owner allows of channels.
pub(super) struct ChannelRules {
    /// By denomination.
    deposits: Vec<(String, Amount)>,
    max_delay_seconds: u64,
    has_warned: AtomicBool,
}

/// An offer of a channel that the owner's rules allow.
#[derive(Clone, Copy)]
pub(super) struct ChannelChoice {
    terms: B64,
    seller: B64,
    /// The most that one channel may hold unspent.
    pub target: Amount,
    /// The seller's `minDeposit`, once it has refused a smaller one.
    least: Amount,
    /// The owner has named no deposit.
    is_modest: bool,
    /// The most that any of its channels has locked.
    pub locked: Amount,
    /// One of its channels needs no deposit for this call.
    pub is_funded: bool,
    pub is_shunned: bool,
}

/// What never changes of a channel. It is stored before any deposit is signed, and kept for good:
/// nobody can withdraw without it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChannelRecord {
    id: B256,
    network: String,
    asset: Asset,
    setup: ChannelSetup,
    seller: Option<String>,
    /// The methods by which `seller` can be asked for the rest, with no request of the user's.
    methods: Vec<String>,
}

store::record!(ChannelRecord, fixture = payer_channel);

impl ChannelRules {
    pub fn new(given: &PayerChannels, policy: &Policy) -> Result<Self, Error> {
        let mut deposits = Vec::new();
        if let Some(setting) = given.deposit.as_deref() {
            deposits = read_amounts(setting, &policy.denominations)?;
            if deposits.iter().any(|(_, amount)| *amount == 0) {
                return Err(setting.error("must be more than zero"));
            }
        }
        let max_delay_seconds = given.max_withdraw_delay_seconds.map_or(DAY / 1000, |it| it.0);
        Ok(Self { deposits, max_delay_seconds, has_warned: AtomicBool::default() })
    }
}

impl Chooser<'_> {
    /// An owner who asked for channels hears, once, why another offer is paid in place of one.
    pub(super) fn warn_of_unused_channel(&self, quote: &Quote) {
        let mut refusals = quote.offers.iter().filter_map(|it| it.refusal.as_ref());
        if let Some(rules) = &self.payer.channels
            && let Some(refusal) = refusals.find(|it| it.rule == PolicyRule::Channels)
            && !rules.has_warned.swap(true, Ordering::Relaxed)
        {
            let message = format!("A seller's channel is not used. {}", refusal.message);
            self.host.report(Report::new("channel_unused", message));
        }
    }

    /// Holds an offer of a channel to the rules that only channels have.
    pub(super) fn judge_channel(
        &self,
        (chain, asset): (&AllowedChain, &Asset),
        offer: &Offer,
        ledger: &LedgerRecord,
    ) -> Allowed<ChannelChoice> {
        let refuse = |message: String| Err(PolicyRule::Channels.refuses(message));
        let setup = wallet_of(chain)?.channel_for(offer)?;
        if self.challenge.version == 1 || offer.amount.is_zero() || asset.decimals > LEDGER_DECIMALS
        {
            return Err(unsupported(
                "A channel needs x402 version 2, a price above zero and a token of at most 18 decimals.",
            ));
        }
        let Some(rules) = &self.payer.channels else {
            return refuse(
                "This offer is a payment channel, which locks a deposit. Set `channels` to allow that."
                    .into(),
            );
        };
        if setup.delay_seconds() > rules.max_delay_seconds {
            return refuse(format!(
                "The seller could keep a deposit locked for {} seconds, and \
                 `channels.maxWithdrawDelaySeconds` is {}.",
                setup.delay_seconds(),
                rules.max_delay_seconds
            ));
        }

        let (unit, price) = (asset.denomination(), asset.weigh(offer.amount));
        let own = rules.deposits.iter().find(|(it, _)| *it == unit).map(|(_, amount)| *amount);
        if own.is_some_and(|deposit| deposit < price) {
            return refuse("The price is more than `channels.deposit`.".into());
        }
        let wish =
            offer.extra_text(MIN_DEPOSIT).and_then(parse_units).map_or(0, |it| asset.weigh(it));
        let most = self.payer.policy.most_for(&unit).saturating_mul(USUAL_CALLS);
        let target = own.unwrap_or(wish.max(price.saturating_mul(USUAL_CALLS)).min(most));

        let seller = seller_key(&self.seller, &setup);
        let terms =
            short_hash(&[&seller[..], chain.network.as_bytes(), to_json(&setup).as_bytes()]);
        let (alike, now) = (ledger.channels_on(terms), self.host.now());
        if alike.clone().next().is_none() && !ledger.may_open_channel(terms, seller) {
            return refuse(why_no_more(ledger, seller).into());
        }
        Ok(ChannelChoice {
            terms,
            seller,
            target: asset.weigh(asset.units_in(target)),
            least: if alike.clone().any(|it| it.has_minimum) { wish } else { 0 },
            is_modest: own.is_none(),
            locked: alike.clone().map(|it| it.locked()).max().unwrap_or(0),
            is_funded: alike.clone().any(|it| it.covers(price)),
            is_shunned: alike.filter_map(|it| it.refused_at).any(|at| now < at + SHUNNED_FOR),
        })
    }
}

fn why_no_more(ledger: &LedgerRecord, seller: B64) -> &'static str {
    match ledger.is_in_dispute_with(seller) {
        true => {
            "This seller has asked for more on a channel than its calls cost. It gets no other \
             until `closeChannels` has closed that one."
        }
        false => "The payer has too many channels. `closeChannels` closes them.",
    }
}

fn wallet_of(chain: &AllowedChain) -> Allowed<&EvmWallet> {
    chain.wallet.channels().ok_or_else(|| unsupported("Channels are for EVM chains."))
}

/// Hosts share no channel, since one could copy another's offer and then lie about its total.
fn seller_key(seller: &Seller, setup: &ChannelSetup) -> B64 {
    short_hash(&[seller.host.clone().unwrap_or_else(|| setup.receiver()).as_bytes()])
}

fn short_hash(parts: &[&[u8]]) -> B64 {
    B64::from_slice(&hash_parts(parts)[..8])
}
