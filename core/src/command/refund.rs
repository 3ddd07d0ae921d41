//! `farebox refund`.

use super::{Ending, print, words};
use crate::books::{self, Sale};
use crate::chain::transfer::NATIVE;
use crate::chain::{EVM, SOLANA};
use crate::common::*;
use crate::gate::{Gate, RefundArguments};

pub const KEY: &str = "FAREBOX_REFUND_KEY or --key-file";
const REPEATED: &str = "This refund was begun before, so no second one is made.\n";
const DECLINED: u8 = 1;
const ON_ITS_WAY: u8 = 2;

/// One refund, as it was typed.
#[apply(from_binding!)]
pub struct Repayment {
    id: String,
    /// `RefundArguments`.
    arguments: Value,
    /// The refund wallet's key, from the environment.
    key: Option<String>,
    /// The text of the key's file.
    key_in_file: Option<String>,
    facilitator: Option<String>,
    rpc_url: Option<String>,
    /// The person has agreed in advance.
    yes: bool,
    /// There is a terminal to ask on.
    can_ask: bool,
}

impl Repayment {
    fn key(&self) -> Result<&str, Error> {
        match (self.key.as_deref().filter(|it| !it.trim().is_empty()), self.key_in_file.as_deref())
        {
            (Some(key), None) | (None, Some(key)) => Ok(key),
            (None, None) => {
                Err(Error::config(format!("{KEY} must give the key of the wallet that refunds.")))
            }
            _ => Err(Error::config("FAREBOX_REFUND_KEY and --key-file are both set. Keep one.")),
        }
    }

    /// A gate that could have made the sale. It takes proofs, so that it needs nobody to settle.
    fn gate_for(&self, sale: &Sale) -> Result<Gate, Error> {
        if !sale.network.split_once(':').is_some_and(|(family, _)| [EVM, SOLANA].contains(&family))
        {
            let message = format!(
                "This sale is on {}, and only EVM chains and Solana can be refunded. Repay the \
                 buyer yourself, and record that with --transaction.",
                sale.network
            );
            return Err(Error::fault("refund_unsupported", message));
        }
        let token = match sale.asset.as_str() {
            NATIVE => json!(NATIVE),
            address => {
                json!({"address": address, "decimals": sale.decimals, "symbol": sale.symbol})
            }
        };
        let options = json!({
            "chain": sale.network,
            "token": token,
            "amount": "1",
            "payTo": sale.pay_to,
            "rpcUrl": self.rpc_url,
            "facilitator": self.facilitator,
            "onchainProof": true,
            "refunds": {"key": self.key()?, "automatic": false},
        });
        Gate::new(Options::of(&options)?, Deployment::default())
    }
}

/// Any gate can record a refund that was made by hand, on any chain. This one's offer is never made.
fn recording_gate() -> Result<Gate, Error> {
    let options = json!({
        "chain": "base-sepolia",
        "token": NATIVE,
        "amount": "1",
        "payTo": alloy_primitives::Address::repeat_byte(1),
        "onchainProof": true,
    });
    Gate::new(Options::of(&options)?, Deployment::default())
}

pub async fn refund(host: &dyn Host, given: Repayment) -> Result<Ending, Error> {
    let id = books::read_id(&given.id)?;
    let mut arguments: RefundArguments = books::read_argument(&given.arguments)?;
    let sale = Gate::sale(host, id).await?;
    let is_made = arguments.transaction.is_some();
    let gate = if is_made { recording_gate() } else { given.gate_for(&sale) }?;
    let earlier = sale.refund.as_ref().map_or(0, |it| it.parts.len());
    let mut again = String::from("run the same command again");

    let new = match gate.preview_refund(host, id, arguments.clone()).await {
        // A gate may have finished what an earlier run left on its way.
        Err(error)
            if error.code == "already_refunded" && arguments.amount.is_none() && !is_made =>
        {
            return print(host, &[REPEATED, &outcome(&sale)].concat())
                .await
                .map(|_| Ending::default());
        }
        previewed => previewed?,
    };
    if let Some(new) = new {
        print(host, &proposal(&sale, new.amount, new.account.as_deref())).await?;
        if !given.yes && !agrees(host, given.can_ask, is_made).await? {
            return Ok(Ending { note: Some("Nothing was done.".into()), status: DECLINED });
        }
        // The person agreed to repay a debt, and its buyer may have collected meanwhile.
        if sale.state == books::SaleState::Owed && !is_made {
            arguments.if_owed = Some(true);
        }
        // Without a key, repeating a part refund after it has landed would send another.
        if arguments.amount.is_some() && arguments.idempotency_key.is_none() && !is_made {
            let key = format!("part-{}-{}", earlier + 1, &random_id(host)[..8]);
            again = format!("run the same command with --idempotency-key {key}");
            arguments.idempotency_key = Some(key);
        }
    } else {
        print(host, REPEATED).await?;
    }

    let sale = gate.refund(host, id, arguments).await?;
    print(host, &outcome(&sale)).await?;
    if sale.refund.is_some_and(|it| it.transaction.is_some()) {
        return Ok(Ending::default());
    }
    let note = format!(
        "The refund has not landed yet. To see it through, {again}. A running gate that has \
         refunds will also finish it."
    );
    Ok(Ending { note: Some(note), status: ON_ITS_WAY })
}

fn proposal(sale: &Sale, amount: U256, account: Option<&str>) -> String {
    let verb = if account.is_some() { "Refund" } else { "Record a refund of" };
    let tool = sale.tool.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
    let (paid, at) = (words::money(sale, sale.amount), words::minute(&sale.created_at));
    let mut lines = vec![
        format!("{verb} {} on {}", words::money(sale, amount), words::network(&sale.network)),
        format!("  To      {}", sale.payer),
        format!("  From    {}", account.unwrap_or("you, by hand. Nothing is sent now.")),
        format!("  Sale    {paid}{tool}, {at} UTC, {}", words::state(sale)),
    ];
    if !sale.refunded().is_zero() {
        lines.push(format!("  So far  {} refunded", words::money(sale, sale.refunded())));
    }
    if let Some(channel) = sale.channel.as_ref().filter(|it| !it.unclaimed.is_zero()) {
        let unclaimed = words::money(sale, channel.unclaimed);
        lines.push(format!("  Note    {unclaimed} of it has yet to reach you from its channel"));
    }
    lines.iter().map(|line| words::visible(line) + "\n").collect()
}

async fn agrees(host: &dyn Host, can_ask: bool, is_made: bool) -> Result<bool, Error> {
    if !can_ask {
        return Err(Error::argument("There is no terminal to ask on. Add --yes to go ahead."));
    }
    let question =
        format!("{} it? This cannot be undone. [y/N] ", if is_made { "Record" } else { "Send" });
    let typed = host.call("ask", to_raw(&question), None).await;
    let typed = typed.ok().and_then(|it| serde_json::from_str::<String>(&it).ok());
    Ok(typed.is_some_and(|it| matches!(&*it.trim().to_ascii_lowercase(), "y" | "yes")))
}

/// A line for each of the sale's refunds, oldest first.
fn outcome(sale: &Sale) -> String {
    let line = |part: &books::RefundPart| {
        let amount = words::money(sale, part.amount);
        match &part.transaction {
            Some(it) => format!("Refunded {amount} in transaction {}\n", words::visible(it)),
            None => format!("A refund of {amount} is on its way.\n"),
        }
    };
    sale.refund.iter().flat_map(|it| &it.parts).map(line).collect()
}
