//! The options that choose schemes, in our spelling or PipRail's, and who settles by them.

use super::RailOptions;
use crate::chain::Confirmations;
use crate::chain::evm::permit2;
use crate::chain::keys::{key_for, keys_in};
use crate::chain::options::{Account, Key};
use crate::common::*;
use crate::options::read_by;
use crate::settle::options::{FacilitatorHeaders, FacilitatorOption};
use crate::settle::{Facilitator, RelayerPolicy};
use crate::wire::EIP3009;

options! {
    /// The fixed-price scheme.
    pub struct ExactOptions {
        method: Option<TransferMethod>,
        settle: Option<SettleOption>,
        relayer: Option<Key>,
    }

    /// A facilitator, as PipRail names one.
    pub struct FacilitatedOptions {
        facilitator: FacilitatorOption = "the facilitator's URL",
        auth_headers: Option<FacilitatorHeaders>,
        /// The facilitator's Solana account.
        fee_payer: Option<Account>,
    }

    /// The metered scheme.
    pub struct UptoOptions {
        /// Default: whoever settles for the gate.
        relayer: Option<Key>,
        /// The facilitator's account, which saves asking its `/supported`.
        facilitator_address: Option<Account>,
        /// Called after a run that did not call `charge`. A string of digits is in the smallest unit.
        settle_amount: Option<Function<Object>>,
    }
}

forms! {
    /// PipRail's way to say who settles: `self`, `keyless` or a facilitator.
    pub type SettleOption = &str | FacilitatedOptions where ["self", "keyless"];
}

/// How `exact` moves an EVM token.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum TransferMethod {
    /// EIP-3009 where the token has it, and Permit2 elsewhere.
    Auto,
    /// The token's own `transferWithAuthorization`.
    Eip3009,
    /// Permit2, through x402's proxy.
    Permit2,
}

read_by! {
    TransferMethod => |it| match fold(&it.text()?).as_str() {
        "auto" => Ok(Self::Auto),
        EIP3009 => Ok(Self::Eip3009),
        permit2::METHOD => Ok(Self::Permit2),
        _ => Err(it.error("must be \"auto\", \"eip3009\" or \"permit2\"")),
    };
}

/// What rails are made from: the user's options, and what follows from them for every rail.
pub struct Setup<'a> {
    pub options: &'a RailOptions,
    pub deployment: Deployment,
    /// The gate runs before it settles, so every rail must be able to verify.
    pub verifies_first: bool,
    /// Who settles, unless `upto` names a relayer of its own.
    pub facilitator: Option<Facilitator>,
    /// Unread, since each family of chains has its own form of key.
    relayer: Option<Setting>,
    /// The facilitator's Solana account, if the user gave it.
    pub fee_payer: Option<Account>,
    /// The setting that asked for a facilitator without naming one.
    pub keyless: Option<Setting>,
    /// `None` if the scheme is not offered.
    pub exact: Option<ExactOptions>,
    pub upto: Option<&'a UptoOptions>,
    pub channels: Option<&'a super::ChannelOptions>,
    pub policy: RelayerPolicy,
    pub confirmations: Confirmations,
}

impl<'a> Setup<'a> {
    pub fn new(
        options: &'a RailOptions,
        verifies_first: bool,
        deployment: Deployment,
    ) -> Result<Self, Error> {
        #[cfg(feature = "other-chains")]
        options.drivers.iter().flatten().try_for_each(|driver| driver.check())?;
        let upto = options.upto.as_ref().and_then(|it| it.0.as_ref());
        // Beside `upto`, an `exact` offer charges the whole ceiling, so it must be asked for.
        let exact = options.exact.clone().map_or(upto.is_none().then(Default::default), |it| it.0);
        let ExactOptions { relayer, settle, .. } = exact.clone().unwrap_or_default();
        let mut relayer =
            relayer.map(|it| it.0).or(options.relaying.relayer.clone().map(|it| it.0));
        let mut facilitator = options.facilitator.as_deref().map(Facilitator::read).transpose()?;
        let (mut fee_payer, mut keyless) = (None, None);
        if let Some(SettleOption(settle)) = settle {
            match settle.value.as_str().map(fold).as_deref() {
                Some("self") if relayer.is_some() => {}
                Some("self") => return Err(settle.error("is \"self\", so `relayer` is needed too")),
                Some("keyless") => (keyless, relayer) = (Some(settle), None),
                None if settle.value.is_object() => {
                    let it: FacilitatedOptions = settle.read()?;
                    let mut named = it.facilitator.0;
                    if let Some(headers) = it.auth_headers {
                        named.value = json!({"url": named.url()?, "headers": headers});
                    }
                    (facilitator, fee_payer, relayer) =
                        (Some(Facilitator::read(&named)?), it.fee_payer, None);
                }
                _ => {
                    return Err(settle
                        .error("must be \"self\", \"keyless\" or an object with `facilitator`"));
                }
            }
        }
        let has_relayer = relayer.is_some() || upto.is_some_and(|it| it.relayer.is_some());
        Ok(Self {
            policy: RelayerPolicy::new(&options.relaying, has_relayer)?,
            confirmations: Confirmations::of(&options.relaying.min_confirmations)?,
            options,
            deployment,
            verifies_first,
            facilitator,
            relayer,
            fee_payer,
            keyless,
            exact,
            upto,
            channels: options.channels.as_ref().and_then(|it| it.0.as_ref()),
        })
    }

    /// The user named a facilitator or a relayer.
    pub fn can_settle(&self) -> bool {
        let for_upto = self.upto.as_ref().is_some_and(|upto| upto.relayer.is_some());
        self.facilitator.is_some() || self.relayer.is_some() || for_upto
    }

    /// The family's relayer. With no facilitator to fall back on, another family's key is given
    /// too, so that reading it fails.
    pub fn relayer_for(&self, namespace: &str) -> Result<Option<Setting>, Error> {
        let Some(given) = &self.relayer else { return Ok(None) };
        let any = || keys_in(given).into_iter().next().filter(|_| self.facilitator.is_none());
        Ok(key_for(namespace, given)?.or_else(any))
    }

    /// Whether `exact` is offered on a chain that is not an EVM one, and so has no `upto`.
    pub fn offers_exact_on(&self, network: &str) -> Result<bool, Error> {
        if self.exact.is_none() && self.upto.is_some() {
            return Err(Error::config(format!(
                "`upto` works on EVM chains only, and not on {network}. Remove that entry, or set \
                 `exact` to true to charge the whole amount there."
            )));
        }
        Ok(self.exact.is_some())
    }
}
