//! Permit2 transfers through x402's two proxies, for the `exact` and `upto` schemes.

use super::checksummed::{self, hex_text};
use super::transaction::Call;
use super::typed_data::TypedData;
use crate::amount::decimal;
use crate::common::*;
use alloy_primitives::{Address, address};
use alloy_sol_types::{Eip712Domain, SolStruct};

pub const PERMIT2: Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");
pub const EXACT_PROXY: Address = address!("0x402085c248EeA27D92E8b30b2C58ed07f9E20001");
pub const UPTO_PROXY: Address = address!("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002");

/// The `assetTransferMethod` of both schemes.
pub const METHOD: &str = "permit2";

/// The member of an `upto` offer's `extra` that names the one account that may settle.
pub const FACILITATOR_ADDRESS: &str = "facilitatorAddress";

sol! {
    function allowance(address owner, address spender) returns (uint256);
    function approve(address spender, uint256 amount) returns (bool);
    function nonceBitmap(address owner, uint256 word) returns (uint256);
}

type Spending = (Address, Address, U256);

/// The schemes' structs share their names, which are part of what is signed.
macro_rules! scheme {
    ($name:ident, witness { $($witness:tt)* }, settle($($charge:tt)*)) => {
        pub mod $name {
            alloy_sol_types::sol! {
                struct TokenPermissions { address token; uint256 amount; }
                struct Witness { $($witness)* }
                struct PermitWitnessTransferFrom {
                    TokenPermissions permitted;
                    address spender;
                    uint256 nonce;
                    uint256 deadline;
                    Witness witness;
                }
                struct PermitTransferFrom {
                    TokenPermissions permitted;
                    uint256 nonce;
                    uint256 deadline;
                }
                function settle(
                    PermitTransferFrom permit,
                    $($charge)*
                    address owner,
                    Witness witness,
                    bytes signature
                );
                struct TokenPermit { uint256 value; uint256 deadline; bytes32 r; bytes32 s; uint8 v; }
                function settleWithPermit(
                    TokenPermit approval,
                    PermitTransferFrom permit,
                    $($charge)*
                    address owner,
                    Witness witness,
                    bytes signature
                );
            }

            /// The owner, token and nonce of the permit that a call of the proxy spends.
            pub(super) fn spent_by(input: &[u8]) -> Option<super::Spending> {
                use alloy_sol_types::SolCall;
                let (owner, permit) = match settleCall::abi_decode(input) {
                    Ok(call) => (call.owner, call.permit),
                    Err(_) => settleWithPermitCall::abi_decode(input)
                        .map(|call| (call.owner, call.permit))
                        .ok()?,
                };
                Some((owner, permit.permitted.token, permit.nonce))
            }

            pub(super) fn message(given: &super::Permit, witness: Witness) -> PermitWitnessTransferFrom {
                let super::Permit { spender, nonce, deadline, .. } = *given;
                let PermitTransferFrom { permitted, .. } = permit(given);
                PermitWitnessTransferFrom { permitted, spender, nonce, deadline, witness }
            }

            pub(super) fn permit(given: &super::Permit) -> PermitTransferFrom {
                let super::Permitted { token, amount } = given.permitted;
                let permitted = TokenPermissions { token, amount };
                PermitTransferFrom { permitted, nonce: given.nonce, deadline: given.deadline }
            }
        }
    };
}

scheme!(exact, witness { address to; uint256 validAfter; }, settle());
scheme!(upto, witness { address to; address facilitator; uint256 validAfter; }, settle(uint256 amount,));

/// The `payload` of a payment by Permit2.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignedPermit {
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
    pub permit2_authorization: Permit,
}

/// A payer's permission for a proxy to move tokens once. Times are Unix seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Permit {
    #[serde(with = "checksummed")]
    pub from: Address,
    pub permitted: Permitted,
    #[serde(with = "checksummed")]
    pub spender: Address,
    #[serde(with = "decimal")]
    pub nonce: U256,
    #[serde(with = "decimal")]
    pub deadline: U256,
    pub witness: Witness,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Permitted {
    #[serde(with = "checksummed")]
    pub token: Address,
    /// For `upto`, the ceiling.
    #[serde(with = "decimal")]
    pub amount: U256,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Witness {
    #[serde(with = "checksummed")]
    pub to: Address,
    /// Present for `upto`, and only for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facilitator: Option<Settler>,
    #[serde(with = "decimal")]
    pub valid_after: U256,
}

/// The one account that may settle an `upto` payment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Settler(#[serde(with = "checksummed")] pub Address);

/// A witness in the form that its scheme's proxy takes.
enum Scheme {
    Exact(exact::Witness),
    Upto(upto::Witness),
}

impl Permit {
    pub fn signing_hash(&self, chain_id: u64) -> B256 {
        match self.scheme() {
            Scheme::Exact(it) => exact::message(self, it).eip712_signing_hash(&domain(chain_id)),
            Scheme::Upto(it) => upto::message(self, it).eip712_signing_hash(&domain(chain_id)),
        }
    }

    pub fn typed_data(&self, chain_id: u64) -> TypedData {
        let mut json = json!(self);
        json.as_object_mut().map(|members| members.shift_remove("from"));
        match self.scheme() {
            Scheme::Exact(it) => TypedData::new(&exact::message(self, it), &domain(chain_id), json),
            Scheme::Upto(it) => TypedData::new(&upto::message(self, it), &domain(chain_id), json),
        }
    }

    /// The proxy that takes a permit of this form.
    pub fn proxy(&self) -> Address {
        if self.witness.facilitator.is_some() { UPTO_PROXY } else { EXACT_PROXY }
    }

    /// The call that moves the money. Only `upto` can move an `amount` other than the permitted one.
    pub fn settlement(&self, signature: Bytes, amount: U256) -> Call {
        let owner = self.from;
        match self.scheme() {
            Scheme::Exact(witness) => {
                let call =
                    exact::settleCall { permit: exact::permit(self), owner, witness, signature };
                Call::contract(EXACT_PROXY, &call)
            }
            Scheme::Upto(witness) => {
                let permit = upto::permit(self);
                let call = upto::settleCall { permit, amount, owner, witness, signature };
                Call::contract(UPTO_PROXY, &call)
            }
        }
    }

    /// Checks that the contracts would accept it from `now` until `margin_seconds` later.
    /// Both bounds are inclusive.
    pub fn check_window(&self, now: Millis, margin_seconds: u64) -> Result<(), Reason> {
        if self.deadline < U256::from(now / 1000 + margin_seconds) {
            return Err(Reason::Expired);
        }
        if self.witness.valid_after > U256::from(now / 1000) {
            return Err(Reason::NotYetValid);
        }
        Ok(())
    }

    /// The first moment at which it is refused.
    pub fn expires_at(&self) -> Millis {
        self.deadline.saturating_to::<u64>().saturating_add(1).saturating_mul(1000)
    }

    /// Asks for the word of Permit2's bitmap that holds the nonce.
    pub fn nonce_query(&self) -> nonceBitmapCall {
        nonceBitmapCall { owner: self.from, word: self.nonce >> 8 }
    }

    pub fn is_spent_in(&self, bitmap: U256) -> bool {
        bitmap.bit(usize::from(self.nonce.byte(0)))
    }

    /// Whether a call of its proxy, with this input, spends its nonce on its token.
    pub fn is_spent_by(&self, input: &[u8]) -> bool {
        spent_by(self.proxy(), input) == Some((self.from, self.permitted.token, self.nonce))
    }

    fn scheme(&self) -> Scheme {
        let Witness { to, facilitator, valid_after } = self.witness;
        match facilitator {
            None => Scheme::Exact(exact::Witness { to, validAfter: valid_after }),
            Some(Settler(facilitator)) => {
                Scheme::Upto(upto::Witness { to, facilitator, validAfter: valid_after })
            }
        }
    }
}

/// The owner, token and nonce of the permit that a call spends, if it is a call of a proxy.
pub fn spent_by(to: Address, input: &[u8]) -> Option<Spending> {
    match to {
        EXACT_PROXY => exact::spent_by(input),
        UPTO_PROXY => upto::spent_by(input),
        _ => None,
    }
}

pub(super) fn domain(chain_id: u64) -> Eip712Domain {
    Eip712Domain::new(Some("Permit2".into()), None, Some(U256::from(chain_id)), Some(PERMIT2), None)
}
