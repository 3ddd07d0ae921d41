//! A model of the channels contract, which keeps its state as of every block.

use crate::chain::{CHAIN_ID, block_at};
use crate::world::World;
use alloy_primitives::{Address, B256, Bytes, U256, Uint};
use alloy_sol_types::{Eip712Domain, SolCall, SolStruct, SolValue, sol};
use farebox_core::internals::channel::contract::abi;
use farebox_core::internals::channel::{CHANNELS, ChannelConfig, ClaimRow, ClaimedVoucher};
use farebox_core::internals::signature::{Recovery, recover};
use std::collections::{BTreeMap, BTreeSet};

sol! {
    struct Voucher { bytes32 channelId; uint128 maxClaimableAmount; }
    struct Refund { bytes32 channelId; uint256 nonce; uint128 amount; }
    struct ClaimEntry { bytes32 channelId; uint128 maxClaimableAmount; uint128 totalClaimed; }
    struct ClaimBatch { ClaimEntry[] claims; }
}

/// One step of a transaction.
#[derive(Clone)]
pub enum Call {
    Deposit { config: ChannelConfig, amount: u64, salt: B256, valid_before: u64 },
    Claim { rows: Vec<ClaimRow>, signature: Bytes },
    PayOut(Address),
    Refund { config: ChannelConfig, amount: u64, nonce: u64, signature: Bytes },
    BeginWithdrawal(B256, u64),
    FinishWithdrawal(ChannelConfig),
}

/// What the contract holds of one channel.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Holding {
    pub balance: u64,
    pub claimed: u64,
    pub withdrawing: u64,
    /// In seconds. Zero if no withdrawal is pending.
    withdrawing_since: u64,
    pub refunds: u64,
}

#[derive(Clone, Default)]
pub struct State {
    pub channels: BTreeMap<B256, Holding>,
    /// What each receiver has claimed, and what it has been paid.
    pub receivers: BTreeMap<Address, (u64, u64)>,
    used_deposits: BTreeSet<B256>,
}

/// Each state, with the block that made it.
pub struct Contract(Vec<(u64, State)>);

pub fn hash_of(message: &impl SolStruct) -> B256 {
    let (name, version) = (Some("x402 Batch Settlement".into()), Some("1".into()));
    let chain = Some(U256::from(CHAIN_ID));
    message.eip712_signing_hash(&Eip712Domain::new(name, version, chain, Some(CHANNELS), None))
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

fn require_signer(message: &impl SolStruct, signature: &[u8], key: Address) -> Option<()> {
    require(recover(hash_of(message), signature, key) == Recovery::Signer)
}

fn config_of(it: abi::ChannelConfig) -> ChannelConfig {
    ChannelConfig {
        payer: it.payer,
        payer_authorizer: it.payerAuthorizer,
        receiver: it.receiver,
        receiver_authorizer: it.receiverAuthorizer,
        token: it.token,
        withdraw_delay: it.withdrawDelay.to(),
        salt: it.salt,
    }
}

impl Call {
    /// The steps of a transaction's input.
    pub fn read(data: &[u8]) -> Vec<Self> {
        if let Ok(it) = abi::multicallCall::abi_decode(data) {
            return it.calls.iter().flat_map(|call| Self::read(call)).collect();
        }
        vec![if let Ok(it) = abi::depositCall::abi_decode(data) {
            let (_, until, salt, _) =
                <(U256, U256, B256, Bytes)>::abi_decode_params(&it.data).unwrap();
            let config = config_of(it.config);
            Self::Deposit { config, amount: it.amount as u64, salt, valid_before: until.to() }
        } else if let Ok(it) = abi::claimWithSignatureCall::abi_decode(data) {
            let row = |claim: abi::VoucherClaim| ClaimRow {
                voucher: ClaimedVoucher {
                    channel: config_of(claim.voucher.channel),
                    max_claimable_amount: U256::from(claim.voucher.maxClaimableAmount),
                },
                signature: claim.signature,
                total_claimed: U256::from(claim.totalClaimed),
            };
            Self::Claim { rows: it.claims.into_iter().map(row).collect(), signature: it.signature }
        } else if let Ok(it) = abi::refundWithSignatureCall::abi_decode(data) {
            let (config, amount) = (config_of(it.config), it.amount as u64);
            Self::Refund { config, amount, nonce: it.nonce.to(), signature: it.signature }
        } else {
            Self::PayOut(abi::settleCall::abi_decode(data).unwrap().receiver)
        }]
    }
}

impl Holding {
    pub fn unclaimed(&self) -> u64 {
        self.balance - self.claimed
    }
}

impl State {
    pub fn channel(&self, id: B256) -> Holding {
        self.channels.get(&id).copied().unwrap_or_default()
    }

    /// What has reached the seller, at any of its addresses.
    pub fn paid_out(&self) -> u64 {
        self.receivers.values().map(|(_, paid)| paid).sum()
    }

    pub fn view(&self, data: &[u8]) -> Vec<u8> {
        if let Ok(it) = abi::multicallCall::abi_decode(data) {
            let answers = it.calls.iter().map(|call| Bytes::from(self.view(call)));
            abi::multicallCall::abi_encode_returns(&answers.collect())
        } else if let Ok(it) = abi::receiversCall::abi_decode(data) {
            self.receivers.get(&it.receiver).copied().unwrap_or_default().abi_encode_params()
        } else {
            let it = self.channel(B256::from_slice(&data[4..]));
            match data[..4].try_into().unwrap() {
                abi::channelsCall::SELECTOR => (it.balance, it.claimed).abi_encode_params(),
                abi::refundNonceCall::SELECTOR => it.refunds.abi_encode(),
                _ => {
                    (it.withdrawing, Uint::<40, 1>::from(it.withdrawing_since)).abi_encode_params()
                }
            }
        }
    }
}

impl Default for Contract {
    fn default() -> Self {
        Self(vec![(0, State::default())])
    }
}

impl Contract {
    pub fn at(&self, block: u64) -> &State {
        &self.0.iter().rfind(|(made_in, _)| *made_in <= block).unwrap().1
    }

    pub fn latest(&self) -> &State {
        self.at(u64::MAX)
    }
}

impl World {
    /// The state after a transaction, or `None` if it would revert.
    pub fn try_calls(&self, calls: &[Call]) -> Option<State> {
        let mut state = self.channels.contract.latest().clone();
        calls.iter().try_for_each(|call| self.apply(call, &mut state))?;
        Some(state)
    }

    /// Puts a transaction in the block that is being mined, and says whether it succeeded.
    pub fn mine_calls(&mut self, calls: &[Call]) -> bool {
        let Some(state) = self.try_calls(calls) else {
            self.history.count("channels: reverted transactions");
            return false;
        };
        self.note(format_args!("the contract holds {:?} {:?}", state.channels, state.receivers));
        self.judge_transaction(calls, &state);
        self.channels.contract.0.push((block_at(self.now), state));
        true
    }

    fn apply(&self, call: &Call, state: &mut State) -> Option<()> {
        let seconds = self.now / 1000;
        match call {
            Call::Deposit { config, amount, salt, valid_before } => {
                require(seconds < *valid_before && !self.chain.unfunded.contains(&config.payer))?;
                require(state.used_deposits.insert(*salt))?;
                state.channels.entry(config.id(CHAIN_ID)).or_default().balance += amount;
            }
            Call::Claim { rows, signature } => self.claim(rows, signature, state)?,
            Call::PayOut(receiver) => {
                let (claimed, paid) = state.receivers.entry(*receiver).or_default();
                *paid = *claimed;
            }
            Call::Refund { config, amount, nonce, signature } => {
                let id = config.id(CHAIN_ID);
                let it = state.channels.entry(id).or_default();
                require(*nonce == it.refunds && *amount > 0)?;
                let signed =
                    Refund { channelId: id, nonce: U256::from(*nonce), amount: (*amount).into() };
                require_signer(&signed, signature, config.receiver_authorizer)?;
                let moved = it.unclaimed().min(*amount);
                (it.balance, it.refunds) = (it.balance - moved, it.refunds + 1);
                it.withdrawing = it.withdrawing.saturating_sub(moved);
                if it.withdrawing == 0 {
                    it.withdrawing_since = 0;
                }
            }
            Call::BeginWithdrawal(id, amount) => {
                let it = state.channels.entry(*id).or_default();
                require(it.withdrawing == 0 && (1..=it.unclaimed()).contains(amount))?;
                (it.withdrawing, it.withdrawing_since) = (*amount, seconds);
            }
            Call::FinishWithdrawal(config) => {
                let it = state.channels.entry(config.id(CHAIN_ID)).or_default();
                let matures_at = it.withdrawing_since + u64::from(config.withdraw_delay);
                require(it.withdrawing > 0 && seconds >= matures_at)?;
                it.balance -= it.unclaimed().min(it.withdrawing);
                (it.withdrawing, it.withdrawing_since) = (0, 0);
            }
        }
        Some(())
    }

    fn claim(&self, rows: &[ClaimRow], signature: &Bytes, state: &mut State) -> Option<()> {
        let (authorizer, mut claims) =
            (rows.first()?.voucher.channel.receiver_authorizer, Vec::new());
        for ClaimRow { voucher, signature, total_claimed } in rows {
            let (id, total) = (voucher.channel.id(CHAIN_ID), total_claimed.to::<u64>());
            let (max, it) =
                (voucher.max_claimable_amount.to::<u64>(), state.channels.entry(id).or_default());
            require(voucher.channel.receiver_authorizer == authorizer)?;
            claims.push(ClaimEntry {
                channelId: id,
                maxClaimableAmount: max.into(),
                totalClaimed: total.into(),
            });
            if total > it.claimed {
                require(total <= max.min(it.balance))?;
                require(self.channels.accounts[&id].signatures.get(&max) == Some(signature))?;
                state.receivers.entry(voucher.channel.receiver).or_default().0 +=
                    total - it.claimed;
                it.claimed = total;
            }
        }
        require_signer(&ClaimBatch { claims }, signature, authorizer)
    }
}
