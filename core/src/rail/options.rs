//! Reads who settles and by which scheme, in our spelling or PipRail's.

use crate::chain::Confirmations;
use crate::chain::evm::{permit2, read_address};
use crate::chain::keys::{Family, key_for, keys_in};
use crate::error::Error;
use crate::host::Millis;
use crate::options::{Options, Setting, fold};
use crate::prelude::*;
use crate::settle::{Facilitator, RelayerPolicy};
use crate::wire::EIP3009;
use alloy_primitives::Address;
use serde_json::json;

/// How far a gate's store can be trusted to know of earlier payments.
#[derive(Clone, Copy)]
pub struct Storage {
    /// When the store was created, if replicas elsewhere cannot see it.
    pub memory_since: Option<Millis>,
    /// The default store in workerd, which any request may find empty.
    pub per_isolate: bool,
}

pub struct SettleOptions {
    /// Who settles, unless `upto` names a relayer of its own.
    pub facilitator: Option<Facilitator>,
    /// Unread, since each family of chains has its own form of key.
    pub relayer: Option<Setting>,
    /// The facilitator's Solana account, if the user gave it.
    pub fee_payer: Option<Setting>,
    /// `None` if `exact` is not offered.
    pub exact: Option<ExactOptions>,
    pub upto: Option<UptoOptions>,
    pub policy: RelayerPolicy,
    pub confirmations: Confirmations,
    /// The gate runs before it settles, so every rail must be able to verify.
    pub verifies_first: bool,
}

#[derive(Default)]
pub struct ExactOptions {
    /// `None` to let the token decide.
    pub method: Option<&'static str>,
    /// The setting that asked for a facilitator without naming one.
    pub keyless: Option<Setting>,
}

#[derive(Default)]
pub struct UptoOptions {
    pub relayer: Option<Setting>,
    pub facilitator_address: Option<Address>,
    /// The name of PipRail's function that gives a charge.
    pub settle_amount: Option<String>,
}

impl SettleOptions {
    pub fn read(options: &mut Options, verifies_first: bool) -> Result<Self, Error> {
        let mut parties = Parties {
            facilitator: options.read("facilitator", Facilitator::read)?,
            relayer: options.take("relayer"),
            fee_payer: None,
        };
        let upto = options.read("upto", read_upto)?.flatten();
        // Beside `upto`, an `exact` offer charges the whole ceiling, so it must be asked for.
        let exact = options.read("exact", |exact| read_exact(exact, &mut parties))?;
        let exact = exact.unwrap_or_else(|| upto.is_none().then(ExactOptions::default));
        let Parties { facilitator, relayer, fee_payer } = parties;
        let has_relayer = relayer.is_some() || upto.as_ref().is_some_and(|it| it.relayer.is_some());
        Ok(Self {
            policy: RelayerPolicy::read(options, has_relayer)?,
            confirmations: Confirmations::read(options)?,
            facilitator,
            relayer,
            fee_payer,
            exact,
            upto,
            verifies_first,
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
        Ok(key_for(Family::of_network(namespace), given)?.or_else(any))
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

struct Parties {
    facilitator: Option<Facilitator>,
    relayer: Option<Setting>,
    fee_payer: Option<Setting>,
}

/// Reads `true`, `false` or `{ settle, relayer, method }`, which may say who the parties are.
fn read_exact(setting: &Setting, parties: &mut Parties) -> Result<Option<ExactOptions>, Error> {
    if !setting.value.is_object() {
        return Ok(setting.flag()?.then(ExactOptions::default));
    }
    let mut options = setting.options()?;
    let mut exact =
        ExactOptions { method: options.read("method", read_method)?.flatten(), keyless: None };
    parties.relayer = options.take("relayer").or(parties.relayer.take());
    if let Some(settle) = options.take("settle") {
        match settle.value.as_str().map(fold).as_deref() {
            Some("self") if parties.relayer.is_some() => {}
            Some("self") => return Err(settle.error("is \"self\", so `relayer` is needed too")),
            Some("keyless") => (exact.keyless, parties.relayer) = (Some(settle), None),
            None if settle.value.is_object() => *parties = read_facilitated(&settle)?,
            _ => {
                return Err(
                    settle.error("must be \"self\", \"keyless\" or an object with `facilitator`")
                );
            }
        }
    }
    options.finish()?;
    Ok(Some(exact))
}

/// Reads PipRail's `{ facilitator, authHeaders, feePayer }`.
fn read_facilitated(setting: &Setting) -> Result<Parties, Error> {
    let mut options = setting.options()?;
    let mut facilitator = options.require("facilitator", "the facilitator's URL")?;
    if let Some(headers) = options.take("authHeaders") {
        facilitator.value = json!({"url": facilitator.url()?, "headers": headers.value});
    }
    let fee_payer = options.take("feePayer");
    options.finish()?;
    Ok(Parties { facilitator: Some(Facilitator::read(&facilitator)?), relayer: None, fee_payer })
}

fn read_method(setting: &Setting) -> Result<Option<&'static str>, Error> {
    match fold(&setting.text()?).as_str() {
        "auto" => Ok(None),
        EIP3009 => Ok(Some(EIP3009)),
        permit2::METHOD => Ok(Some(permit2::METHOD)),
        _ => Err(setting.error("must be \"auto\", \"eip3009\" or \"permit2\"")),
    }
}

/// Reads `true`, `false` or `{ relayer, settleAmount, facilitatorAddress }`.
fn read_upto(setting: &Setting) -> Result<Option<UptoOptions>, Error> {
    if !setting.value.is_object() {
        return Ok(setting.flag()?.then(UptoOptions::default));
    }
    let mut options = setting.options()?;
    let upto = UptoOptions {
        relayer: options.take("relayer"),
        facilitator_address: options.read("facilitatorAddress", read_address)?,
        settle_amount: options.read("settleAmount", Setting::callback)?,
    };
    options.finish()?;
    Ok(Some(upto))
}
