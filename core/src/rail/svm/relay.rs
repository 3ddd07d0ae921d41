//! The Solana rails of a facilitator of our own.

use super::Target;
use super::exact::{FeePayer, SponsoredRail};
use crate::chain::SOLANA;
use crate::chain::svm::sponsored::FEE_PAYER;
use crate::chain::svm::{Address, Cluster, Commitment, Mint, read_address};
use crate::common::*;
use crate::rail::{Rail, Relay, RelayEntry, Relayed, Relaying};
use crate::settle::Sponsor;

pub static RELAY: Relay = Relay {
    namespace: SOLANA,
    read,
    read_account: |account| Ok(read_address(account)?.to_string()),
    spell: |account| Some(account.parse::<Address>().ok()?.to_string()),
    account_member: |_| Some(FEE_PAYER),
    sellers_members: &["memo"],
    codes: CODES,
};

const CODES: &[(Reason, &str)] = &[
    (Reason::WrongNetwork, "invalid_network"),
    (Reason::WrongAsset, "invalid_exact_svm_payload_mint_mismatch"),
    (Reason::WrongRecipient, "invalid_exact_svm_payload_recipient_mismatch"),
    (Reason::AmountTooLow, "invalid_exact_svm_payload_amount_mismatch"),
    (Reason::AmountTooHigh, "invalid_exact_svm_payload_amount_mismatch"),
    (Reason::WrongMemo, "invalid_exact_svm_payload_memo_mismatch"),
    (Reason::WrongFeePayer, "invalid_exact_svm_fee_payer_not_managed_by_facilitator"),
    (Reason::SignatureInvalid, "invalid_exact_svm_payload_signature_invalid"),
    (Reason::AlreadyUsed, "duplicate_settlement"),
];

fn read(entry: RelayEntry, relaying: &Relaying) -> Result<Relayed, Error> {
    let cluster = Cluster::read(entry.chain, entry.rpc_url)?;
    let read = |token: &Setting| {
        Mint::read(token, &cluster)?.ok_or_else(|| token.error("is SOL, which `exact` cannot move"))
    };
    let mints: Vec<Mint> = match entry.tokens {
        Some(given) => given.iter().map(read).collect::<Result<_, _>>()?,
        None => cluster.mints().collect(),
    };
    let sponsor = Sponsor::read(&relaying.key(SOLANA)?, &cluster.network, &relaying.policy)?;
    let (sponsor, commitment) =
        (Arc::new(sponsor), Commitment::for_confirmations(relaying.confirmations));
    let rail = |mint: Mint| -> Box<dyn Rail> {
        let (cluster, recipient) = (cluster.clone(), Address::default());
        let target = Target { cluster, mint: Some(mint.clone()), recipient, commitment };
        let fee_payer = FeePayer::Own(sponsor.clone());
        Box::new(SponsoredRail { route: target.route(), target, mint, fee_payer })
    };
    let rails = mints.into_iter().map(rail).collect();
    Ok(Relayed { account: sponsor.address().to_string(), rails, channels: Vec::new() })
}
