//! EIP-1559 transactions: what they cost, how they are encoded, and sending them.

use super::Node;
use crate::chain::RpcError;
use crate::common::*;
use alloy_primitives::{Address, U64};
use alloy_rlp::{Encodable, Header, PayloadView};

const EIP1559: u8 = 2;

/// What a transaction does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub to: Address,
    pub value: U256,
    pub data: Bytes,
}

/// In wei for each unit of gas.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fees {
    pub max: u64,
    pub priority: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    pub chain_id: u64,
    pub nonce: u64,
    pub gas: u64,
    pub fees: Fees,
    pub call: Call,
}

/// Whoever holds it can send it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SignedTransaction(pub Bytes);

impl Call {
    pub fn contract(to: Address, call: &impl alloy_sol_types::SolCall) -> Self {
        Self { to, value: U256::ZERO, data: call.abi_encode().into() }
    }

    fn json(&self, from: Address) -> Value {
        json!({"from": from, "to": self.to, "value": self.value, "data": self.data})
    }
}

impl Fees {
    /// Fees with which a transaction can replace one at `self`: nodes want a tenth more of each.
    pub fn raised(self, market: Self) -> Self {
        let raise = |fee: u64| fee.saturating_add(fee / 8).saturating_add(1);
        Self {
            max: raise(self.max).max(market.max),
            priority: raise(self.priority).max(market.priority),
        }
    }

    pub fn capped(self, cap: u64) -> Self {
        Self { max: self.max.min(cap), priority: self.priority.min(cap) }
    }
}

impl Transaction {
    pub fn signing_hash(&self) -> B256 {
        keccak256(self.encode(&[]))
    }

    /// `None` unless `signature` is `r ‖ s ‖ v`, with a `v` of 27 or 28.
    pub fn with_signature(&self, signature: &[u8]) -> Option<SignedTransaction> {
        let ([r, s], [v @ (27 | 28)]) = signature.as_chunks::<32>() else { return None };
        let (r, s) = (U256::from_be_bytes(*r), U256::from_be_bytes(*s));
        Some(SignedTransaction(self.encode(&[&(v - 27), &r, &s]).into()))
    }

    fn encode(&self, signature: &[&dyn Encodable]) -> Vec<u8> {
        let Self { chain_id, nonce, gas, fees, call: Call { to, value, data } } = self;
        let access_list = Vec::<u64>::new();
        let fields: [&dyn Encodable; 9] =
            [chain_id, nonce, &fees.priority, &fees.max, gas, to, value, data, &access_list];
        let mut bytes = vec![EIP1559];
        alloy_rlp::encode_list::<_, dyn Encodable>(&[&fields[..], signature].concat(), &mut bytes);
        bytes
    }

    /// For the host's `signTransaction`. Amounts of wei are decimal strings.
    pub(super) fn json(&self) -> Value {
        json!({
            "chainId": self.chain_id,
            "nonce": self.nonce,
            "gas": self.gas,
            "maxFeePerGas": self.fees.max.to_string(),
            "maxPriorityFeePerGas": self.fees.priority.to_string(),
            "to": self.call.to.to_string(),
            "value": self.call.value.to_string(),
            "data": self.call.data,
        })
    }

    /// The balance that a node demands of the sender.
    pub fn greatest_cost(&self) -> U256 {
        (U256::from(self.gas) * U256::from(self.fees.max)).saturating_add(self.call.value)
    }
}

impl SignedTransaction {
    pub fn hash(&self) -> B256 {
        keccak256(&self.0)
    }
}

/// The `r ‖ s` of an encoded transaction.
pub(super) fn signature_in(encoded: &[u8]) -> Option<Vec<u8>> {
    let mut list = encoded.strip_prefix(&[EIP1559])?;
    let PayloadView::List(fields) = Header::decode_raw(&mut list).ok()? else { return None };
    let word = |field| alloy_rlp::decode_exact::<U256>(field).ok().map(B256::from);
    let [r, s] = fields.last_chunk()?;
    Some([word(r)?, word(s)?].concat())
}

impl Node {
    /// Fees that stay good while the base fee doubles.
    pub async fn fees(&self, host: &dyn Host) -> Result<Fees, RpcError> {
        let block: Value =
            self.request(host, "eth_getBlockByNumber", json!(["latest", false])).await?;
        let base = U64::deserialize(&block["baseFeePerGas"]).unwrap_or_default().to::<u64>();
        let priority = match self.number(host, "eth_maxPriorityFeePerGas", json!([])).await {
            Err(RpcError::Rejected { .. }) => {
                self.number(host, "eth_gasPrice", json!([])).await?.saturating_sub(base)
            }
            priority => priority?,
        };
        Ok(Fees { max: base.saturating_mul(2).saturating_add(priority), priority })
    }

    /// Simulates the call, and gives its gas with room to spare: state may change before it runs.
    pub async fn gas_for(
        &self,
        host: &dyn Host,
        from: Address,
        call: &Call,
    ) -> Result<u64, RpcError> {
        let gas = self.number(host, "eth_estimateGas", json!([call.json(from)])).await?;
        // Filling a storage slot that has meanwhile been emptied costs about 20,000 more.
        Ok(gas.saturating_add((gas / 4).max(25_000)))
    }

    /// Runs the call on the latest block, and keeps nothing.
    pub async fn simulate(
        &self,
        host: &dyn Host,
        from: Address,
        call: &Call,
    ) -> Result<Bytes, RpcError> {
        self.request(host, "eth_call", json!([call.json(from), "latest"])).await
    }

    /// How many of the account's transactions have been mined.
    pub async fn mined_nonce(&self, host: &dyn Host, account: Address) -> Result<u64, RpcError> {
        self.number(host, "eth_getTransactionCount", json!([account, "latest"])).await
    }

    /// The nonce that follows those mined and those waiting at this node.
    pub async fn next_nonce(&self, host: &dyn Host, account: Address) -> Result<u64, RpcError> {
        self.number(host, "eth_getTransactionCount", json!([account, "pending"])).await
    }

    pub async fn balance(&self, host: &dyn Host, account: Address) -> Result<U256, RpcError> {
        self.request(host, "eth_getBalance", json!([account, "latest"])).await
    }

    /// After an error, the transaction may still have been sent.
    pub async fn send(&self, host: &dyn Host, signed: &SignedTransaction) -> Result<(), RpcError> {
        self.request::<Value>(host, "eth_sendRawTransaction", json!([signed])).await.map(drop)
    }

    /// A transaction that is ready to sign, at the next nonce. It suits an account with one sender.
    pub async fn prepare(
        &self,
        host: &dyn Host,
        from: Address,
        call: Call,
    ) -> Result<Transaction, RpcError> {
        Ok(Transaction {
            chain_id: self.chain_id(),
            gas: self.gas_for(host, from, &call).await?,
            fees: self.fees(host).await?,
            nonce: self.next_nonce(host, from).await?,
            call,
        })
    }

    async fn number(&self, host: &dyn Host, method: &str, params: Value) -> Result<u64, RpcError> {
        Ok(self.request::<U64>(host, method, params).await?.to())
    }
}
