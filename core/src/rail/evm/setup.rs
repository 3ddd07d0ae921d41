//! Decides which of the signed rails a gate offers, and who settles each.

use super::Target;
use super::signed::{SettledBy, SignedRail};
use crate::chain::EVM;
use crate::chain::evm::{Chain, Token, contracts, permit2, public_accounts, read_address};
use crate::common::*;
use crate::rail::options::{TransferMethod, UptoOptions};
use crate::rail::{Rails, Setup};
use crate::settle::{Facilitator, Relayer};
use crate::wire::{EIP3009, EXACT, UPTO};

/// The one EVM chain that the public test facilitator serves.
const BASE_SEPOLIA: u64 = 84532;

/// Adds none if nobody can settle.
pub fn add(target: &Target, setup: &Setup, rails: &mut Rails) -> Result<(), Error> {
    let Target { chain, token: Some(token), .. } = target else { return Ok(()) };
    let usual = settler(setup, chain, setup.relayer_for(EVM)?.as_ref())?;
    let rail = |scheme, method, settler| {
        SignedRail::new(target, token, scheme, method, settler, setup.confirmations)
    };
    // The user chose a way to pay that needs no settler.
    let takes_proofs = setup.options.onchain_proof.as_ref().is_some_and(|it| it.0.is_some());
    match (&setup.exact, &usual) {
        (Some(exact), Some(settler)) => {
            if setup.verifies_first {
                require_verify(settler, "when `flow` is \"authorization\"")?;
            }
            let method = choose_method(exact.method, token)?;
            if method != Some(permit2::METHOD) || contracts::can_have_proxies(chain.id) {
                rails.push(Box::new(rail(EXACT, method, settler.clone())));
            } else if !takes_proofs {
                return Err(no_proxies(
                    chain,
                    "Use a token that has EIP-3009, such as USDC, or set `onchainProof` to true to \
                     be paid by proofs",
                ));
            }
        }
        (Some(_), None) => allow_no_settler(setup, chain, takes_proofs)?,
        (None, _) => {}
    }
    if let Some(upto) = setup.upto {
        let settler = upto_settler(upto, setup, chain, usual)?;
        let mut rail = rail(UPTO, Some(permit2::METHOD), settler);
        rail.route.abilities.charge_function = upto.settle_amount.as_deref().map(String::from);
        rail.cache.settler = upto.facilitator_address.as_deref().map(read_address).transpose()?;
        rails.push(Box::new(rail));
    }
    Ok(())
}

fn allow_no_settler(setup: &Setup, chain: &Chain, takes_proofs: bool) -> Result<(), Error> {
    match &setup.keyless {
        _ if chain.is_testnet() && !takes_proofs => Err(Error::config(format!(
            "`facilitator` is missing. The public test facilitator serves Base Sepolia and not {}. \
             Set `facilitator` or `relayer`, or set `onchainProof` to true to be paid only by \
             proofs.",
            chain.network()
        ))),
        Some(keyless) if !chain.is_testnet() => Err(keyless.error(
            "is \"keyless\", but on a mainnet only you can choose whom to trust. Set `facilitator` \
             to one",
        )),
        _ => Ok(()),
    }
}

fn upto_settler(
    upto: &UptoOptions,
    setup: &Setup,
    chain: &Chain,
    usual: Option<SettledBy>,
) -> Result<SettledBy, Error> {
    if !contracts::can_have_proxies(chain.id) {
        return Err(no_proxies(chain, "`upto` needs them, so use another chain"));
    }
    let own = upto.relayer.as_deref().map_or(Ok(usual), |own| settler(setup, chain, Some(own)))?;
    let settler = own.ok_or_else(|| {
        Error::config("`upto` needs a `facilitator` or a `relayer` to settle it.")
    })?;
    require_verify(&settler, "for `upto`")?;
    if matches!(&settler, SettledBy::Facilitator(it) if !it.can_list())
        && upto.facilitator_address.is_none()
    {
        return Err(Error::config(
            "`upto` needs the facilitator's account. Give `facilitator` a `supported` function, or \
             set `upto.facilitatorAddress`.",
        ));
    }
    Ok(settler)
}

fn settler(
    setup: &Setup,
    chain: &Chain,
    relayer: Option<&Setting>,
) -> Result<Option<SettledBy>, Error> {
    if let Some(key) = relayer {
        let (node, policy) = (chain.node.clone(), setup.policy.clone());
        let relayer = Relayer::read(key, node, setup.confirmations, policy)?;
        public_accounts::refuse(key, relayer.address(), chain, chain.is_local)?;
        return Ok(Some(SettledBy::Relayer(Arc::new(relayer))));
    }
    let by_default = (chain.id == BASE_SEPOLIA).then(Facilitator::public_test);
    Ok(setup.facilitator.clone().or(by_default).map(SettledBy::Facilitator))
}

/// Who sends a refund's authorization. A gate that takes only proofs gets no default facilitator.
pub(super) fn refund_settler(setup: &Setup, chain: &Chain) -> Result<Option<SettledBy>, Error> {
    if setup.exact.is_none() && setup.upto.is_none() && !setup.can_settle() {
        return Ok(None);
    }
    any_settler(setup, chain)
}

/// Whoever settles for the gate, even if that is only for `upto`.
pub(super) fn any_settler(setup: &Setup, chain: &Chain) -> Result<Option<SettledBy>, Error> {
    let for_upto = setup.upto.and_then(|upto| upto.relayer.as_deref().cloned());
    settler(setup, chain, setup.relayer_for(EVM)?.or(for_upto).as_ref())
}

fn no_proxies(chain: &Chain, advice: &str) -> Error {
    let network = chain.network();
    Error::config(format!("x402's contracts for Permit2 do not exist on {network}. {advice}."))
}

fn require_verify(settler: &SettledBy, when: &str) -> Result<(), Error> {
    match settler {
        SettledBy::Facilitator(facilitator) if !facilitator.can_verify() => {
            Err(Error::config(format!("`facilitator` needs a `verify` function {when}.")))
        }
        _ => Ok(()),
    }
}

/// `None` for a token of which nothing is known, which is asked at the first challenge.
pub(super) fn choose_method(
    chosen: Option<TransferMethod>,
    token: &Token,
) -> Result<Option<&'static str>, Error> {
    match chosen {
        Some(TransferMethod::Eip3009) if !token.eip3009 => Err(Error::config(
            "`exact.method` is \"eip3009\", which this token lacks. Use \"permit2\" or \"auto\".",
        )),
        Some(TransferMethod::Eip3009) => Ok(Some(EIP3009)),
        Some(TransferMethod::Permit2) => Ok(Some(permit2::METHOD)),
        _ if !token.eip3009 => Ok(Some(permit2::METHOD)),
        _ => Ok((token.name.is_some() || token.version.is_some()).then_some(EIP3009)),
    }
}
