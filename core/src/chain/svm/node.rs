//! The Solana JSON-RPC methods that we use.

use super::programs::{FIXED_LOADER, TOKEN, TOKEN_2022, UPGRADEABLE_LOADER, has_transfer_fee};
use super::{Address, Hash, Signature, Transaction, base58};
use crate::chain::rpc::{Network, Rpc};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use base64::engine::general_purpose::STANDARD;

/// One cluster's endpoint.
#[derive(Clone)]
pub struct Node(Rpc);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Commitment {
    Processed,
    Confirmed,
    Finalized,
}

impl Commitment {
    /// Solana has no count of blocks to wait for: one is `confirmed`, and any more `finalized`.
    pub fn for_confirmations(confirmations: Confirmations) -> Self {
        match confirmations {
            Confirmations::Usual | Confirmations::Blocks(1) | Confirmations::Safe => {
                Self::Confirmed
            }
            Confirmations::Blocks(_) | Confirmations::Finalized => Self::Finalized,
        }
    }
}

#[derive(Deserialize)]
struct InContext<T> {
    context: ReadAt,
    value: T,
}

#[derive(Deserialize)]
struct ReadAt {
    slot: u64,
}

#[derive(Deserialize)]
struct AccountInfo {
    /// The program that it belongs to.
    #[serde(deserialize_with = "base58")]
    owner: Address,
    #[serde(deserialize_with = "base64_data")]
    data: Vec<u8>,
}

/// Nodes write an account's data as a pair: the text, and the name of its encoding.
fn base64_data<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let (text, _) = <(String, String)>::deserialize(deserializer)?;
    STANDARD.decode(text).map_err(serde::de::Error::custom)
}

/// What would become of a transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Simulation {
    Succeeds,
    AlreadyExecuted,
    /// Its blockhash has expired, or is newer than the node.
    BlockhashUnknown,
    FeePayerEmpty,
    /// A token's or the system program's error for too low a balance.
    InsufficientFunds,
    Fails,
}

/// One line of an account's history.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    #[serde(deserialize_with = "base58")]
    pub signature: Signature,
    pub slot: Option<u64>,
    /// Unix seconds.
    pub block_time: Option<u64>,
}

/// A transaction in a block.
pub struct Executed {
    pub transaction: Transaction,
    /// Unix seconds.
    pub block_time: u64,
    meta: Meta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    err: Value,
    pre_balances: Vec<u64>,
    post_balances: Vec<u64>,
    pre_token_balances: Option<Vec<TokenBalance>>,
    post_token_balances: Option<Vec<TokenBalance>>,
    #[serde(default)]
    loaded_addresses: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenBalance {
    account_index: u8,
    ui_token_amount: TokenAmount,
}

#[derive(Deserialize)]
struct TokenAmount {
    #[serde(with = "crate::amount::decimal")]
    amount: U256,
}

impl Executed {
    pub fn succeeded(&self) -> bool {
        self.meta.err.is_null()
    }

    /// The index of an account that the transaction may write to.
    pub fn index_of(&self, account: Address) -> Option<u8> {
        let listed = self.transaction.accounts();
        let index = listed.iter().position(|it| *it == account).or_else(|| {
            let (loaded, text) = (&self.meta.loaded_addresses["writable"], account.to_string());
            Some(listed.len() + loaded.as_array()?.iter().position(|it| *it == text)?)
        });
        index?.try_into().ok()
    }

    pub fn lamports_gained(&self, index: u8) -> u64 {
        let balance = |all: &[u64]| all.get(usize::from(index)).copied().unwrap_or_default();
        balance(&self.meta.post_balances).saturating_sub(balance(&self.meta.pre_balances))
    }

    pub fn tokens_gained(&self, index: u8) -> u64 {
        let balance = |all: &Option<Vec<TokenBalance>>| {
            let found = all.iter().flatten().find(|it| it.account_index == index);
            found.map_or(U256::ZERO, |it| it.ui_token_amount.amount)
        };
        let [before, after] = [&self.meta.pre_token_balances, &self.meta.post_token_balances];
        balance(after).saturating_sub(balance(before)).saturating_to()
    }
}

impl Node {
    pub fn new(url: &str, genesis: &str) -> Self {
        Self(Rpc::new(url, Network::Solana(genesis.into())))
    }

    pub async fn check_cluster(&self, host: &dyn Host) -> Result<(), RpcError> {
        self.0.check_network(host).await
    }

    pub async fn exists(&self, host: &dyn Host, account: Address) -> Result<bool, RpcError> {
        Ok(self.account(host, account, None).await?.is_some())
    }

    /// With only the first `length` bytes of its data, if that is given.
    async fn account(
        &self,
        host: &dyn Host,
        address: Address,
        length: Option<usize>,
    ) -> Result<Option<AccountInfo>, RpcError> {
        let mut config = json!({"encoding": "base64", "commitment": Commitment::Confirmed});
        if let Some(length) = length {
            config["dataSlice"] = json!({"offset": 0, "length": length});
        }
        let found: InContext<_> =
            self.0.request(host, "getAccountInfo", json!([address.to_string(), config])).await?;
        Ok(found.value)
    }

    /// A mint's program and decimals. `None` for any other account.
    pub async fn mint(
        &self,
        host: &dyn Host,
        address: Address,
    ) -> Result<Option<(Address, u8)>, RpcError> {
        // Token-2022 pads a mint with extensions to a token account's length, and then marks it.
        let is_mint = |it: &AccountInfo| {
            [TOKEN, TOKEN_2022].contains(&it.owner)
                && (it.data.len() == 82 || it.data.get(165) == Some(&1))
        };
        let found = self.account(host, address, None).await?.filter(is_mint);
        Ok(found.and_then(|it| Some((it.owner, *it.data.get(44)?))))
    }

    /// Zero for an account that does not exist.
    pub async fn token_balance(&self, host: &dyn Host, account: Address) -> Result<u64, RpcError> {
        let amount = |it: AccountInfo| Some(u64::from_le_bytes(*it.data.get(64..)?.first_chunk()?));
        Ok(self.account(host, account, None).await?.and_then(amount).unwrap_or_default())
    }

    /// Whether nobody can replace the program's code.
    pub async fn is_immutable(&self, host: &dyn Host, program: Address) -> Result<bool, RpcError> {
        // A tag, and the address of the account that holds the code.
        let Some(found) = self.account(host, program, Some(36)).await? else {
            return Ok(false);
        };
        let code = found.data.get(4..).and_then(<[u8]>::first_chunk::<32>);
        let Some(code) = code.filter(|_| found.owner == UPGRADEABLE_LOADER) else {
            return Ok(found.owner == FIXED_LOADER);
        };
        // A tag, a slot, and whether there is an authority to upgrade it.
        let header = self.account(host, (*code).into(), Some(13)).await?;
        Ok(header.is_some_and(|it| it.data.get(12) == Some(&0)))
    }

    /// Whether less arrives than is sent.
    pub async fn keeps_fee(&self, host: &dyn Host, mint: Address) -> Result<bool, RpcError> {
        Ok(self.account(host, mint, None).await?.is_some_and(|it| has_transfer_fee(&it.data)))
    }

    /// Fails if the node is behind its cluster.
    pub async fn check_head(&self, host: &dyn Host) -> Result<(), RpcError> {
        let params = json!([{"commitment": Commitment::Finalized}]);
        let slot: u64 = self.0.request(host, "getSlot", params).await?;
        RpcError::if_stalled(host, self.block_time(host, slot).await?.ok_or(RpcError::Malformed)?)
    }

    /// With its slot.
    pub async fn latest_blockhash(&self, host: &dyn Host) -> Result<(Hash, u64), RpcError> {
        #[derive(Deserialize)]
        struct Latest {
            #[serde(deserialize_with = "base58")]
            blockhash: Hash,
        }
        let params = json!([{"commitment": Commitment::Confirmed}]);
        let latest: InContext<Latest> = self.0.request(host, "getLatestBlockhash", params).await?;
        Ok((latest.value.blockhash, latest.context.slot))
    }

    /// The finalized slot, if it would not accept a transaction with this blockhash.
    pub async fn slot_refusing(
        &self,
        host: &dyn Host,
        blockhash: &Hash,
    ) -> Result<Option<u64>, RpcError> {
        let params = json!([blockhash.to_string(), {"commitment": Commitment::Finalized}]);
        let is_valid: InContext<bool> = self.0.request(host, "isBlockhashValid", params).await?;
        Ok((!is_valid.value).then_some(is_valid.context.slot))
    }

    /// Unix seconds.
    pub async fn block_time(&self, host: &dyn Host, slot: u64) -> Result<Option<u64>, RpcError> {
        self.0.request(host, "getBlockTime", json!([slot])).await
    }

    /// The oldest slot that the node has not pruned.
    pub async fn first_slot(&self, host: &dyn Host) -> Result<u64, RpcError> {
        self.0.request(host, "getFirstAvailableBlock", json!([])).await
    }

    /// Confirmed transactions that name `account`, newest first. A node behind `slot` refuses.
    pub async fn history(
        &self,
        host: &dyn Host,
        account: Address,
        before: Option<Signature>,
        slot: u64,
        limit: usize,
    ) -> Result<Vec<Listed>, RpcError> {
        let mut config =
            json!({"commitment": Commitment::Confirmed, "minContextSlot": slot, "limit": limit});
        if let Some(before) = before {
            config["before"] = before.to_string().into();
        }
        self.0.request(host, "getSignaturesForAddress", json!([account.to_string(), config])).await
    }

    /// `None` if the node knows of no such transaction at this commitment, or not yet its time.
    pub async fn executed(
        &self,
        host: &dyn Host,
        id: &Signature,
        commitment: Commitment,
    ) -> Result<Option<Executed>, RpcError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Encoded {
            transaction: (String, String),
            block_time: Option<u64>,
            meta: Option<Meta>,
        }
        let config = json!({
            "encoding": "base64",
            "commitment": commitment,
            "maxSupportedTransactionVersion": 1,
        });
        let found = self.0.request(host, "getTransaction", json!([id.to_string(), config])).await?;
        let Some(Encoded { transaction, block_time: Some(block_time), meta: Some(meta) }) = found
        else {
            return Ok(None);
        };
        let transaction = Transaction::decode(&transaction.0)
            .filter(|transaction| transaction.signatures().first() == Some(id))
            .ok_or(RpcError::Malformed)?;
        Ok(Some(Executed { transaction, block_time, meta }))
    }

    /// Signatures are not checked, so none need leave before the transaction is meant to. Also
    /// gives the slot that it was tried in.
    pub async fn simulate(
        &self,
        host: &dyn Host,
        transaction: &Transaction,
    ) -> Result<(Simulation, u64), RpcError> {
        let config =
            json!({"encoding": "base64", "commitment": Commitment::Confirmed, "sigVerify": false});
        let params = json!([transaction.encode(), config]);
        let found: InContext<Value> = self.0.request(host, "simulateTransaction", params).await?;
        let error = found.value.get("err").ok_or(RpcError::Malformed)?;
        let outcome = match error.as_str() {
            _ if error.is_null() => Simulation::Succeeds,
            Some("AlreadyProcessed") => Simulation::AlreadyExecuted,
            Some("BlockhashNotFound") => Simulation::BlockhashUnknown,
            Some("AccountNotFound" | "InsufficientFundsForFee") => Simulation::FeePayerEmpty,
            _ if error["InsufficientFundsForRent"]["account_index"] == 0 => {
                Simulation::FeePayerEmpty
            }
            _ if error["InstructionError"][1]["Custom"] == 1 => Simulation::InsufficientFunds,
            _ => Simulation::Fails,
        };
        Ok((outcome, found.context.slot))
    }

    /// Success means only that the node took it. It may be sent any number of times.
    pub async fn send(&self, host: &dyn Host, transaction: &Transaction) -> Result<(), RpcError> {
        let config = json!({
            "encoding": "base64",
            "skipPreflight": true,
            "preflightCommitment": Commitment::Confirmed,
        });
        let params = json!([transaction.encode(), config]);
        self.0.request::<String>(host, "sendTransaction", params).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Taken for zero, an earlier balance would make all that the seller holds look newly paid.
    #[test]
    fn a_token_balance_that_is_no_number_cannot_be_read() {
        let read = |amount: &str| {
            let balance = json!({"accountIndex": 1, "uiTokenAmount": {"amount": amount}});
            TokenBalance::deserialize(balance).ok().map(|it| it.ui_token_amount.amount)
        };
        assert_eq!(["7000", "", "7e3", "-1"].map(read), [Some(U256::from(7000)), None, None, None]);
    }
}
