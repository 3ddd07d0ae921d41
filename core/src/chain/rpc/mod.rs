//! JSON-RPC over the host's HTTP.

mod rate_limit;
mod sharing;

use crate::common::*;
use alloy_primitives::U64;
use core::sync::atomic::{AtomicBool, Ordering};
use derive_more::Display;
use rate_limit::Traffic;
use sharing::{Asker, Joined, Questions};

const TIMEOUT: Millis = 10_000;

/// No busy chain goes this long without a block.
const STALLED_AFTER: Millis = 60_000;

/// Callers cache these answers, but a burst of calls would each ask before the first one came.
const ALWAYS_SHARED: [&str; 3] = ["eth_chainId", "eth_getCode", "getGenesisHash"];

/// An endpoint, which is believed only once it has shown that it serves the right network. It has
/// no `Debug`, because the URL may hold an API key.
#[derive(Clone)]
pub struct Rpc {
    state: Arc<SharedState>,
    shares: bool,
}

pub enum Network {
    Evm(u64),
    /// The start of the genesis hash, as in the cluster's CAIP-2 id.
    #[cfg(feature = "solana")]
    Solana(String),
}

struct SharedState {
    url: String,
    network: Network,
    identified: AtomicBool,
    traffic: Traffic,
    questions: Questions,
}

#[derive(Debug, Clone, PartialEq, Display)]
pub enum RpcError {
    #[display("The RPC endpoint did not answer.")]
    Unreachable(Failure),
    /// The node answered with an error. Its message may quote the request, so it is never shown.
    #[display("The RPC endpoint answered with error {code}.")]
    Rejected { code: i64, message: String },
    /// The endpoint went on refusing for longer than a request waits.
    #[display(
        "The RPC endpoint keeps refusing for its rate limit or quota. Set `rpcUrl` to one \
         that allows more."
    )]
    RateLimited,
    /// Something else answered in the node's place, such as a proxy's error page.
    #[display("The RPC endpoint's answer, with HTTP status {status}, is not JSON-RPC.")]
    NotRpc { status: u16 },
    /// The node's result is not of the form that was asked for.
    #[display("The RPC endpoint's answer could not be read.")]
    Malformed,
    /// The endpoint serves another chain, with this id.
    #[display("The RPC endpoint serves another chain, {_0}.")]
    WrongChain(u64),
    #[display("The RPC endpoint serves another Solana cluster.")]
    WrongCluster,
    /// The node is behind the chain, so what it lacks may exist.
    #[display("The RPC endpoint's newest block is over a minute old.")]
    Stalled,
}

impl Rpc {
    pub fn new(url: &str, network: Network) -> Self {
        let (identified, traffic, questions) = Default::default();
        let state = SharedState { url: url.into(), network, identified, traffic, questions };
        Self { state: Arc::new(state), shares: false }
    }

    pub async fn check_network(&self, host: &dyn Host) -> Result<(), RpcError> {
        let wrong = match &self.state.network {
            Network::Evm(ours) => {
                let id: U64 = parsed(self.ask(host, "eth_chainId", json!([])).await?)?;
                (id.to::<u64>() != *ours).then(|| RpcError::WrongChain(id.to()))
            }
            #[cfg(feature = "solana")]
            Network::Solana(ours) => {
                let genesis: String = parsed(self.ask(host, "getGenesisHash", json!([])).await?)?;
                (!genesis.starts_with(ours)).then_some(RpcError::WrongCluster)
            }
        };
        self.state.identified.store(wrong.is_none(), Ordering::Relaxed);
        wrong.map_or(Ok(()), Err)
    }

    /// The same endpoint, for questions to which an answer that is already on its way will do.
    pub fn sharing(&self) -> Self {
        Self { shares: true, ..self.clone() }
    }

    /// Waits out a rate limit. Every method that we use can be repeated, even a sending.
    pub async fn request<T: DeserializeOwned>(
        &self,
        host: &dyn Host,
        method: &str,
        params: Value,
    ) -> Result<T, RpcError> {
        if !self.state.identified.load(Ordering::Relaxed) {
            self.check_network(host).await?;
        }
        parsed(self.ask(host, method, params).await?)
    }

    async fn ask(&self, host: &dyn Host, method: &str, params: Value) -> Result<Value, RpcError> {
        let body = to_json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        if !self.shares && !ALWAYS_SHARED.contains(&method) {
            return self.exchange(host, method, &body, None).await;
        }
        match self.state.questions.join(host, &body).await {
            Joined::Answered(answer) => answer,
            Joined::Ask(asker) => {
                let answer = self.exchange(host, method, &body, Some(&asker)).await;
                asker.publish(&answer);
                answer
            }
        }
    }

    async fn exchange(
        &self,
        host: &dyn Host,
        method: &str,
        body: &str,
        asker: Option<&Asker<'_>>,
    ) -> Result<Value, RpcError> {
        let SharedState { url, traffic, .. } = &*self.state;
        let mut wait = traffic.start_wait();
        loop {
            let request = HttpRequest::post_json(url, body.into(), TIMEOUT);
            let response = host.http(request).await.map_err(RpcError::Unreachable)?;
            let answer = result_in(method, &response);
            if answer != Err(RpcError::RateLimited) {
                traffic.note_answer();
                return answer;
            }
            let Some(pause) = wait.next_pause(host, rate_limit::retry_after(&response)) else {
                return answer;
            };
            if let Some(asker) = asker {
                asker.pause_until(host.now().saturating_add(pause));
            }
            host.sleep(pause).await;
        }
    }
}

fn parsed<T: DeserializeOwned>(result: Value) -> Result<T, RpcError> {
    serde_json::from_value(result).map_err(|_| RpcError::Malformed)
}

fn result_in(method: &str, response: &HttpResponse) -> Result<Value, RpcError> {
    let HttpResponse { status, body, .. } = response;
    let mut reply: Value = serde_json::from_str(body).unwrap_or_else(|_| body.as_str().into());
    if reply["error"].is_null()
        && *status != 429
        && let Some(result) = reply.get_mut("result")
    {
        return Ok(result.take());
    }
    let error = reply.get("error").filter(|error| !error.is_null());
    if rate_limit::is_limit(method, *status, error.unwrap_or(&reply)) {
        return Err(RpcError::RateLimited);
    }
    let code = reply["error"]["code"].as_i64().ok_or(RpcError::NotRpc { status: *status })?;
    let message = reply["error"]["message"].as_str().unwrap_or_default().to_lowercase();
    Err(RpcError::Rejected { code, message })
}

impl RpcError {
    /// Judges a node by the time of its newest block, in Unix seconds.
    pub fn if_stalled(host: &dyn Host, head_time: u64) -> Result<(), Self> {
        let age = host.now().saturating_sub(head_time.saturating_mul(1000));
        if age > STALLED_AFTER { Err(Self::Stalled) } else { Ok(()) }
    }

    /// The call ran and reverted, which is an answer and not an outage.
    pub fn is_revert(&self) -> bool {
        matches!(self, Self::Rejected { code, message } if *code == 3 || message.contains("revert"))
    }

    /// Nodes agree on no codes, so some causes can be told only by their words, in lower case.
    pub fn says(&self, words: &str) -> bool {
        matches!(self, Self::Rejected { message, .. } if message.contains(words))
    }

    /// Tells the operator, and gives what to tell the buyer.
    pub fn report(&self, host: &dyn Host) -> Problem {
        let report = Report::new(ProblemKind::ChainUnavailable.code(), self.to_string());
        host.report(match self {
            Self::Unreachable(failure) => report.caused_by(*failure),
            _ => report,
        });
        ProblemKind::ChainUnavailable.into()
    }
}

impl<T> Reported<T> for Result<T, RpcError> {
    fn reported(self, host: &dyn Host) -> Result<T, Problem> {
        self.map_err(|error| error.report(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: u16, body: &str) -> Result<Value, RpcError> {
        result_in("eth_call", &HttpResponse { status, headers: Vec::new(), body: body.into() })
    }

    #[test]
    fn a_reply_with_any_error_has_no_result() {
        for error in [r#""no""#, r#"{"message":"busy"}"#, r#"{"code":"7"}"#] {
            let body = format!(r#"{{"error":{error},"result":null}}"#);
            assert_eq!(read(200, &body), Err(RpcError::NotRpc { status: 200 }), "{error}");
        }
        assert_eq!(read(200, r#"{"error":null,"result":7}"#), Ok(json!(7)));
    }

    #[test]
    fn a_proxys_page_is_a_limit_or_an_outage_and_never_an_answer() {
        assert_eq!(read(429, "Slow down"), Err(RpcError::RateLimited));
        assert_eq!(read(429, r#"{"result":null}"#), Err(RpcError::RateLimited));
        assert_eq!(read(503, "Too Many Requests"), Err(RpcError::RateLimited));
        assert_eq!(read(403, r#"{"message":"Rate limit hit"}"#), Err(RpcError::RateLimited));
        for body in ["<h1>Bad Gateway</h1>", "", "[]", "7"] {
            assert_eq!(read(502, body), Err(RpcError::NotRpc { status: 502 }));
        }
    }
}
