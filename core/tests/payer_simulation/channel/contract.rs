//! A model of the channels contract, which remembers how each block left it.

use super::WITHDRAW_DELAY;
use crate::chain::{CHAIN_ID, block_at, broadcast_in, seconds_at};
use crate::world::World;
use alloy_primitives::{B256, Bytes, U64, U256, keccak256};
use alloy_rlp::{Header, PayloadView};
use alloy_sol_types::{SolCall, SolValue};
use farebox_core::internals::channel::contract::abi;
use farebox_core::internals::channel::{ChannelConfig, Deposit, DepositAuthorization};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default)]
pub struct Account {
    pub balance: u64,
    pub claimed: u64,
    /// The amount, and since when in Unix seconds.
    pub withdrawal: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Contract {
    accounts: BTreeMap<B256, Vec<(u64, Account)>>,
    salts: BTreeMap<B256, B256>,
    /// The block of each deposit's nonce, and of each of the payer's transactions.
    mined: BTreeMap<B256, u64>,
}

impl Contract {
    pub fn account(&self, id: B256) -> Account {
        self.account_at(id, u64::MAX)
    }

    /// All that has left the wallet for channels, and not come back.
    pub fn holdings(&self) -> u64 {
        self.accounts.keys().map(|id| self.account(*id).balance).sum()
    }

    fn account_at(&self, id: B256, block: u64) -> Account {
        let mut states = self.accounts.get(&id).into_iter().flatten();
        states.rfind(|(since, _)| *since <= block).map(|(_, it)| *it).unwrap_or_default()
    }

    fn view(&self, data: &[u8], block: u64) -> Bytes {
        let Account { balance, claimed, withdrawal } =
            self.account_at(B256::from_slice(&data[4..36]), block);
        let words = match data[..4].try_into().unwrap() {
            abi::channelsCall::SELECTOR => (balance, claimed),
            abi::pendingWithdrawalsCall::SELECTOR => withdrawal.unwrap_or_default(),
            _ => (0, 0),
        };
        words.abi_encode_params().into()
    }
}

impl World {
    pub(super) fn change_account(&mut self, id: B256, change: impl FnOnce(&mut Account)) {
        let mut account = self.channels.contract.account(id);
        change(&mut account);
        self.note(format_args!("channel {id} is now {account:?}"));
        self.channels.contract.accounts.entry(id).or_default().push((block_at(self.now), account));
        self.check_outlay();
    }

    /// False if it has expired, or has landed before.
    pub(super) fn land(&mut self, config: &ChannelConfig, deposit: &Deposit) -> bool {
        let DepositAuthorization::Receive(authorization) = &deposit.authorization else { panic!() };
        let (id, block) = (config.id(CHAIN_ID), block_at(self.now));
        let (nonce, contract) = (authorization.nonce(id), &mut self.channels.contract);
        if contract.mined.contains_key(&nonce) || seconds_at(block) * 1000 >= deposit.expires_at() {
            return false;
        }
        contract.mined.insert(nonce, block);
        let is_top_up = contract.salts.insert(config.salt, id).is_some();
        self.history.count(if is_top_up { "top-ups" } else { "channels opened" });
        self.change_account(id, |it| it.balance += deposit.amount.to::<u64>());
        true
    }

    pub(super) fn claim(&mut self, id: B256, total: u64) {
        self.change_account(id, |it| it.claimed = it.claimed.max(total.min(it.balance)));
    }

    /// `None` for a request that is not about channels. `at` is the block that it asks about.
    pub fn answer_for_channels(&mut self, request: &Value, at: u64) -> Option<Value> {
        self.scenario.market?;
        if let Some(raw) = broadcast_in(request) {
            self.withdraw(&raw);
            return Some(json!(keccak256(raw)));
        }
        let (contract, first) = (&self.channels.contract, &request["params"][0]);
        let mined = |hash| contract.mined.get(&hash).filter(|block| **block <= at);
        if request["method"] == "eth_getTransactionReceipt" {
            let block = U64::from(*mined(B256::deserialize(first).ok()?)?);
            return Some(json!({"status": "0x1", "blockNumber": block, "logs": []}));
        }
        let data =
            Bytes::deserialize(&first["data"]).ok().filter(|_| request["method"] == "eth_call")?;
        if let Ok(batch) = abi::multicallCall::abi_decode(&data) {
            let at = if self.hides_channels() { 0 } else { at };
            let answers: Vec<_> = batch.calls.iter().map(|call| contract.view(call, at)).collect();
            return Some(json!(Bytes::from(answers.abi_encode())));
        }
        mined(B256::from(data.last_chunk::<32>()?)).map(|_| json!(B256::from(U256::ONE)))
    }

    /// One that would revert changes nothing.
    fn withdraw(&mut self, raw: &[u8]) {
        let (block, contract) = (block_at(self.now), &mut self.channels.contract);
        if contract.mined.insert(keccak256(raw), block).is_some() {
            return;
        }
        let Ok(PayloadView::List(fields)) = Header::decode_raw(&mut &raw[1..]) else { panic!() };
        let data = Header::decode_bytes(&mut &fields[7][..], false).unwrap();
        let (config, asked) = match abi::initiateWithdrawCall::abi_decode(data) {
            Ok(call) => (call.config, Some(call.amount as u64)),
            Err(_) => (abi::finalizeWithdrawCall::abi_decode(data).unwrap().config, None),
        };
        let (id, now) = (contract.salts[&config.salt], seconds_at(block));
        self.change_account(id, |it| match (asked, it.withdrawal) {
            (Some(amount), None) if amount <= it.balance - it.claimed => {
                it.withdrawal = Some((amount, now));
            }
            (None, Some((amount, since))) if now >= since + WITHDRAW_DELAY => {
                (it.balance, it.withdrawal) =
                    (it.balance - amount.min(it.balance - it.claimed), None);
            }
            _ => {}
        });
        self.claim_all();
    }
}
