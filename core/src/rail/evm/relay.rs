//! The EVM rails of a facilitator of our own.

use super::Target;
use super::setup::choose_method;
use super::signed::{SettledBy, SignedRail};
use crate::chain::EVM;
use crate::chain::evm::{
    Chain, Domain, Node, Token, contracts, permit2, public_accounts, read_address,
};
use crate::common::*;
use crate::rail::{Rails, Relay, RelayEntry, Relayed, Relaying, Route};
use crate::settle::Relayer;
use crate::wire::channel::BATCH_SETTLEMENT;
use crate::wire::{EXACT, UPTO};
use alloy_primitives::Address;

pub static RELAY: Relay = Relay {
    namespace: EVM,
    read,
    read_account: |account| Ok(read_address(account)?.to_string()),
    spell: |account| Some(account.parse::<Address>().ok()?.to_string()),
    account_member: |route| route.abilities.meters.then_some(permit2::FACILITATOR_ADDRESS),
    sellers_members: &[],
    codes: CODES,
};

const CODES: &[(Reason, &str)] = &[
    (Reason::WrongNetwork, "invalid_network"),
    (Reason::WrongAsset, "permit2_token_mismatch"),
    (Reason::WrongRecipient, "invalid_exact_evm_payload_recipient_mismatch"),
    (Reason::AmountTooLow, "invalid_exact_evm_payload_authorization_value_mismatch"),
    (Reason::AmountTooHigh, "invalid_exact_evm_payload_authorization_value_mismatch"),
    (Reason::Expired, "invalid_exact_evm_payload_authorization_valid_before"),
    (Reason::NotYetValid, "invalid_exact_evm_payload_authorization_valid_after"),
    (Reason::SignatureInvalid, "invalid_exact_evm_payload_signature"),
    (Reason::AlreadyUsed, "invalid_exact_evm_nonce_already_used"),
];

fn read(entry: RelayEntry, relaying: &Relaying) -> Result<Relayed, Error> {
    let chain = Chain::read(entry.chain, entry.rpc_url)?;
    let tokens: Vec<Token> = match entry.tokens {
        Some(given) => given.iter().map(|it| Token::read(it, &chain)).collect::<Result<_, _>>()?,
        None => chain.tokens().iter().map(Token::from).collect(),
    };
    let (key, Relaying { policy, confirmations, .. }) = (relaying.key(EVM)?, relaying);
    let relayer = Relayer::read(&key, chain.node.clone(), *confirmations, policy.clone())?;
    let account = relayer.address();
    public_accounts::refuse(&key, account, &chain, chain.is_local)?;
    let relayer = Arc::new(relayer);
    let settler = SettledBy::Relayer(relayer.clone());
    let (mut rails, mut channels) = (Rails::new(), Vec::new());
    for token in tokens {
        let target =
            Target { chain: chain.clone(), token: Some(token.clone()), recipient: Address::ZERO };
        let mut ways = vec![(EXACT, Some(permit2::METHOD)), (UPTO, Some(permit2::METHOD))];
        ways.retain(|_| contracts::can_have_proxies(chain.id));
        ways.extend(token.eip3009.then_some((EXACT, choose_method(None, &token)?)));
        for (scheme, method) in ways {
            let rail =
                SignedRail::new(&target, &token, scheme, method, settler.clone(), *confirmations);
            rails.push(Box::new(rail));
        }
        if contracts::can_have_proxies(chain.id) {
            let method = choose_method(None, &token)?;
            let base = SignedRail::new(
                &target,
                &token,
                BATCH_SETTLEMENT,
                method,
                settler.clone(),
                *confirmations,
            );
            channels.push(RelayedChannels { base, relayer: relayer.clone() });
        }
    }
    Ok(Relayed { account: account.to_string(), rails, channels })
}

/// One token's payment channels, whoever their receivers are.
pub struct RelayedChannels {
    /// A deposit is signed as any transfer is, so this knows the token's domain.
    base: SignedRail,
    pub relayer: Arc<Relayer>,
}

impl RelayedChannels {
    pub fn route(&self) -> &Route {
        &self.base.route
    }

    pub fn node(&self) -> &Node {
        &self.base.chain.node
    }

    pub fn token(&self) -> Address {
        self.base.token.address
    }

    pub async fn has_contract(&self, host: &dyn Host) -> Result<bool, Problem> {
        let missing = self.base.cache.proxies.missing_channels(host, &self.base.chain).await;
        Ok(missing.reported(host)?.is_none())
    }

    /// The token's own.
    pub async fn domain(&self, host: &dyn Host) -> Result<Domain, Problem> {
        let extra = self.base.offer_extra(host).await?;
        Ok(self.base.domain_in(&self.base.route.terms(U256::ZERO, 0, false, extra)))
    }
}
