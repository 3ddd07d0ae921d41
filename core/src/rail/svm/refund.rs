//! Refunds on Solana, for which the wallet pays the fee.
//!
//! A cluster executes a transaction at most once, and only while its blockhash lasts. So the one in
//! the journal is sent freely, and another is signed only once it has failed or expired unseen.

use super::Target;
use super::exact::payment_id;
use crate::chain::svm::evidence::{Fate, Inquiry, Seen};
use crate::chain::svm::proof::Destination;
use crate::chain::svm::sponsored::Sponsored;
use crate::chain::svm::{Address, Mint, Signer, Simulation, Transaction, programs};
use crate::chain::{RpcError, SOLANA};
use crate::common::*;
use crate::rail::refund::{
    self, MAX_ROUNDS, PAUSES_FOR_PAYMENT, Progress, lacks_tokens, not_shown,
};
use crate::rail::{Evidence, Journal, RefundFault, RefundOrder, Refunder, Route, Setup};
use crate::wire::EXACT;

/// Enough to open a token account too. The price is in millionths of a lamport.
const UNITS: u32 = 150_000;
const UNIT_PRICE: u64 = 20_000;

/// Leaders drop transactions under load, so it is sent again before each.
const PAUSES: [Millis; 10] = [0, 400, 800, 1_600, 2_000, 3_000, 4_000, 4_000, 4_000, 4_000];

struct SvmRefunder {
    route: Route,
    target: Target,
    signer: Signer,
}

/// The one transaction that can still repay the buyer.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// Signed, so that it can still be sent once the key has been changed.
    transaction: String,
    /// A slot that knew its blockhash, before it was signed.
    slot: u64,
}

pub fn read(target: &Target, _: &Setup, keys: &Setting) -> Result<Box<dyn Refunder>, Error> {
    let route = target.route();
    let key = refund::key_for(SOLANA, keys, &route, "a Solana secret key or signer")?;
    Ok(Box::new(SvmRefunder { route, target: target.clone(), signer: Signer::read(&key)? }))
}

#[async_trait]
impl Refunder for SvmRefunder {
    fn account(&self) -> String {
        self.signer.address().to_string()
    }

    async fn check(&self, host: &dyn Host, order: &RefundOrder<'_>) -> Result<(), RefundFault> {
        self.check_payment(host, order).await?;
        self.prepare(host, order).await.map(drop)
    }

    async fn send(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        journal: &dyn Journal,
    ) -> Result<Option<String>, RefundFault> {
        let mut entry = refund::read_entry::<Entry>(journal)?;
        for _ in 0..MAX_ROUNDS {
            let is_new = entry.is_none();
            let current = match entry.take() {
                Some(entry) => entry,
                None => self.sign(host, order, journal).await?,
            };
            match self.follow(host, order, &current, is_new).await? {
                Progress::Landed(transaction) => return Ok(Some(transaction)),
                Progress::Waiting => break,
                Progress::Dead => {}
            }
        }
        Ok(None)
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        let check = async {
            if let Some(mint) = &self.target.mint {
                self.check_tokens(host, mint, 1).await?;
            }
            // An account with no lamports does not exist.
            let exists = self.target.cluster.node.exists(host, self.signer.address()).await;
            if exists.reported(host)? { Ok(()) } else { Err(self.lacks_sol()) }
        };
        vec![refund::self_test(check.await)]
    }
}

impl SvmRefunder {
    async fn sign(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        journal: &dyn Journal,
    ) -> Result<Entry, RefundFault> {
        let (unsigned, slot) = self.prepare(host, order).await?;
        let signed = self.signer.sign_transaction(host, &unsigned).await.map_err(|error| {
            host.report(error.to_report());
            RefundFault::Unavailable
        })?;
        let entry = Entry { transaction: signed.encode(), slot };
        let is_stored = journal.write(Evidence::new(&entry)).await;
        if is_stored { Ok(entry) } else { Err(RefundFault::Unavailable) }
    }

    async fn follow(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        entry: &Entry,
        is_new: bool,
    ) -> Result<Progress, RefundFault> {
        let Target { cluster, commitment, mint, .. } = &self.target;
        let (node, commitment, seen) = (&cluster.node, *commitment, Seen::InSlot(entry.slot));
        let transaction =
            &Transaction::decode(&entry.transaction).ok_or_else(refund::unreadable)?;
        let id = transaction.signatures().first().copied().unwrap_or_default();
        // The buyer's history is shorter than the wallet's, which may be the seller's own.
        let account = match mint {
            Some(mint) => programs::token_account(
                payer_of(order)?,
                mint.address,
                self.program_of(host, mint).await?,
            ),
            None => payer_of(order)?,
        };
        let inquiry = Inquiry { host, node, transaction, account, commitment };
        let mut unsent = None;
        for pause in PAUSES {
            unsent = node.send(host, transaction).await.err();
            host.sleep(pause).await;
            let fate = match node.executed(host, &id, commitment).await.reported(host)? {
                Some(executed) => Fate::Executed(id, executed.into()),
                None if inquiry.life(&seen).await.reported(host)?.is_some() => {
                    inquiry.fate(&seen).await.reported(host)?
                }
                None => Fate::Undecided,
            };
            match fate {
                Fate::Executed(_, it) if it.succeeded() => {
                    return Ok(Progress::Landed(id.to_string()));
                }
                // It fails in a block and not in a simulation, so another at once would only cost a fee.
                Fate::Executed(..) if is_new => {
                    return Err(RefundFault::Refused(format!("Its transaction {id} failed.")));
                }
                Fate::Executed(..) | Fate::Expired => return Ok(Progress::Dead),
                Fate::Undecided => {}
            }
        }
        unsent.map_or(Ok(Progress::Waiting), |error| Err(error.report(host).into()))
    }

    async fn check_payment(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
    ) -> Result<(), RefundFault> {
        let Target { cluster, commitment, mint, .. } = &self.target;
        let (Ok(id), Ok(recipient)) =
            (order.transaction.unwrap_or_default().parse(), order.terms.pay_to.parse())
        else {
            return Err(not_shown(order));
        };
        for pause in PAUSES_FOR_PAYMENT {
            host.sleep(pause).await;
            let found = cluster.node.executed(host, &id, *commitment).await.reported(host)?;
            let Some(executed) = found else { continue };
            let arrived = if order.terms.scheme == EXACT {
                // A facilitator may have named the transaction of another payment.
                let is_its_own = payment_id(&cluster.network, &executed.transaction) == order.sale;
                Sponsored::arrived(&executed).filter(|_| is_its_own)
            } else {
                let (node, mint) = (cluster.node.clone(), mint.as_ref().map(|it| it.address));
                Destination { node, mint, recipient, commitment: *commitment }
                    .received(&executed)
                    .ok()
            };
            if arrived.is_some_and(|it| U256::from(it) >= order.terms.amount) {
                return Ok(());
            }
            break;
        }
        Err(not_shown(order))
    }

    /// An unsigned transfer that would succeed, and the slot of its blockhash.
    async fn prepare(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
    ) -> Result<(Transaction, u64), RefundFault> {
        let (node, wallet, payer) =
            (&self.target.cluster.node, self.signer.address(), payer_of(order)?);
        let amount = order.amount.saturating_to();
        let mut calls = vec![programs::set_unit_limit(UNITS), programs::set_unit_price(UNIT_PRICE)];
        // It makes two equal refunds differ. An account that demands a memo wants it just before.
        let memo = programs::memo(&format!("refund {}", hex::encode(&order.id[..16])));
        match &self.target.mint {
            Some(mint) => {
                let program = self.check_tokens(host, mint, amount).await?;
                let account = programs::token_account(payer, mint.address, program);
                if !order.is_automatic {
                    calls.push(programs::open_token_account(wallet, payer, mint.address, program));
                } else if !node.exists(host, account).await.reported(host)? {
                    return Err(RefundFault::Refused(format!(
                        "{payer} has closed its token account, and could keep the rent of a new one, \
                         about 0.002 SOL. To pay that too, refund the sale yourself."
                    )));
                }
                calls.extend([
                    memo,
                    programs::transfer_tokens(mint, program, wallet, payer, amount),
                ]);
            }
            None => calls.extend([memo, programs::transfer_coins(wallet, payer, amount)]),
        }
        let fails = || {
            RefundFault::Refused(format!(
                "A transfer from the refund wallet {wallet} to {payer} would fail. An account may \
                 be frozen, or be left with less SOL than its rent."
            ))
        };
        let (blockhash, slot) = node.latest_blockhash(host).await.reported(host)?;
        let unsigned = Transaction::compile(wallet, &calls, blockhash).ok_or_else(fails)?;
        // An endpoint of several nodes may not know its own newest blockhash yet.
        for pause in PAUSES_FOR_PAYMENT {
            host.sleep(pause).await;
            return match node.simulate(host, &unsigned).await.reported(host)?.0 {
                Simulation::BlockhashUnknown => continue,
                Simulation::Succeeds | Simulation::AlreadyExecuted => Ok((unsigned, slot)),
                Simulation::FeePayerEmpty | Simulation::InsufficientFunds => Err(self.lacks_sol()),
                Simulation::Fails => Err(fails()),
            };
        }
        Err(RpcError::Stalled.report(host).into())
    }

    /// Gives the mint's program.
    async fn check_tokens(
        &self,
        host: &dyn Host,
        mint: &Mint,
        amount: u64,
    ) -> Result<Address, RefundFault> {
        let (wallet, program) = (self.signer.address(), self.program_of(host, mint).await?);
        let account = programs::token_account(wallet, mint.address, program);
        match self.target.cluster.node.token_balance(host, account).await.reported(host)? {
            held if held < amount => {
                Err(lacks_tokens(&self.route, wallet, U256::from(held), U256::from(amount)))
            }
            _ => Ok(program),
        }
    }

    async fn program_of(&self, host: &dyn Host, mint: &Mint) -> Result<Address, RefundFault> {
        if let Some(program) = mint.program {
            return Ok(program);
        }
        let found = self.target.cluster.node.mint(host, mint.address).await.reported(host)?;
        let no_mint = || RefundFault::Refused(format!("The token {} is not a mint.", mint.address));
        Ok(found.ok_or_else(no_mint)?.0)
    }

    fn lacks_sol(&self) -> RefundFault {
        let needs = match self.target.mint {
            Some(_) => "the fee, and the rent of a token account that the buyer has closed",
            None => "the amount, the fee and its own rent",
        };
        RefundFault::Unfunded(format!(
            "The refund wallet {} has too little SOL on {}. Send it SOL for {needs}.",
            self.signer.address(),
            self.route.network
        ))
    }
}

fn payer_of(order: &RefundOrder) -> Result<Address, RefundFault> {
    let unknown = |_| RefundFault::Refused("Its payer is not a Solana address.".into());
    order.payer.parse().map_err(unknown)
}
