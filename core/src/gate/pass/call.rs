//! A call on a pass: who signed in, which of their passes opens it, and the count.

use super::nonce::{self, UsedNonce};
use super::record::{Pass, PassesRecord, Period, Standing, is_taken_back};
use super::{Counter, PassUse};
use crate::chain::evm::signature::wallet_accepts;
use crate::chain::sign_in::{NO_SITE, SignIn, domain_of, kind_on, purchase_name};
use crate::common::*;
use crate::gate::subject::Subject;
use crate::gate::{Answer, Job, Patience, Price, Run};

/// A pass that opens the call, with its list as that was read.
struct Found {
    key: String,
    all: PassesRecord,
    standings: Vec<Standing>,
    pass: Pass,
    period: Period,
}

impl Counter<'_> {
    /// After a refusal the buyer is challenged, and may buy a pass.
    pub async fn serve(
        &self,
        host: &dyn Host,
        job: Job<'_>,
        sign_in: &SignIn,
    ) -> Result<Answer, PaymentError> {
        let account = self.check_form(sign_in)?;
        nonce::check_time(sign_in, host.now())?;
        let is_signed = sign_in.is_signed_by_key();
        if !is_signed && sign_in.on_evm().is_none() {
            return Err(Reason::SignInInvalid.into());
        }
        let mut found = self.wait_for_pass(host, sign_in, &account).await?;
        if !is_signed {
            self.ask_wallet(host, sign_in, &found.pass.network).await?;
        }
        let nonce = UsedNonce::take(host, &account, &sign_in.nonce).await?;
        let counted = async {
            loop {
                match self.count(host, &found).await.reported(host)? {
                    Some(used) => return Ok(used),
                    // Another call has had its last one.
                    None => found = self.wait_for_pass(host, sign_in, &account).await?,
                }
            }
        };
        let used = match counted.await {
            Ok(used) => used,
            Err(error) => {
                nonce.give_back(host).await;
                return Err(error);
            }
        };
        let pass = PassUse {
            sale: found.pass.payment.to_string(),
            expires_at: iso_time(found.period.until),
            calls_left: found.period.allowance.map(|all| all.saturating_sub(used)),
        };
        let run = self.gate.run_uncharged(host, job, Some((account, pass.clone()))).await;
        let Run::Done(_) = &run else {
            found.give_back_call(host).await;
            if !matches!(run, Run::Failed(_)) {
                nonce.give_back(host).await;
            }
            return Ok(Answer::uncharged(run, None));
        };
        if !found.period.is_served {
            self.book_as_served(host, &found).await?;
        }
        Ok(Answer::uncharged(run, Some(pass)))
    }

    /// Gives the account.
    fn check_form(&self, sign_in: &SignIn) -> Result<String, Reason> {
        let is_here = sign_in.domain == self.domain() || names_purchases(sign_in).is_some();
        let is_sound = is_here
            && domain_of(&sign_in.uri) == Some(&sign_in.domain)
            && sign_in.version == "1"
            && sign_in.nonce.len() >= 8
            && sign_in.message().is_some();
        sign_in.account().filter(|_| is_sound).ok_or(Reason::SignInInvalid)
    }

    /// A buyer whose pass is being paid for must not be asked to pay again.
    async fn wait_for_pass(
        &self,
        host: &dyn Host,
        sign_in: &SignIn,
        account: &str,
    ) -> Result<Found, PaymentError> {
        let mut patience = Patience::default();
        loop {
            match self.find(host, sign_in, account).await {
                Err(PaymentError::Problem(it))
                    if it.kind == ProblemKind::PassPending && patience.wait(host).await => {}
                outcome => return outcome,
            }
        }
    }

    async fn find(
        &self,
        host: &dyn Host,
        sign_in: &SignIn,
        account: &str,
    ) -> Result<Found, PaymentError> {
        let routes = self.gate.routes().filter(|it| kind_on(&it.network) == Some(&sign_in.kind));
        let (mut is_undecided, mut has_ended) = (false, false);
        for pay_to in BTreeSet::from_iter(routes.map(|route| &route.pay_to)) {
            let key = self.key(pay_to, account);
            let all = store::read::<PassesRecord>(host, &key).await.reported(host)?;
            let Some(all) = all else { continue };
            let standings = all.standings(host).await.reported(host)?;
            for (pass, standing) in all.passes.iter().zip(standings.clone()) {
                if !self.is_meant(sign_in, pass) || !self.is_opened_by(host, pass).await? {
                    continue;
                }
                let Standing::Paid(period) = standing else {
                    is_undecided |= standing == Standing::Undecided;
                    continue;
                };
                if host.now() < period.until && period.allowance.is_none_or(|all| pass.used < all) {
                    return Ok(Found { pass: pass.clone(), period, key, all, standings });
                }
                has_ended = true;
            }
        }
        Err(match (is_undecided, has_ended) {
            (true, _) => ProblemKind::PassPending.into(),
            (_, true) => Reason::PassEnded.into(),
            _ => Reason::NoPass.into(),
        })
    }

    /// Another site could pass on a sign-in that was meant for itself.
    fn is_meant(&self, sign_in: &SignIn, pass: &Pass) -> bool {
        let ours = pass.ticket.map(purchase_name);
        let is_named = |names: &str| names.split('.').any(|name| Some(name) == ours.as_deref());
        pass.domain == self.domain()
            && pass.inner_host == self.site.inner_host
            && names_purchases(sign_in).is_none_or(is_named)
    }

    /// A cheap pass opens no dear call.
    async fn is_opened_by(&self, host: &dyn Host, pass: &Pass) -> Result<bool, Problem> {
        let mut offers = self.gate.offers_for(self.item);
        let offer = offers
            .find(|it| (&it.route().network, &it.route().asset) == (&pass.network, &pass.asset));
        let Some(offer) = offer else { return Ok(false) };
        let has_opened = pass.tools.contains(&self.tool());
        Ok(has_opened && matches!(offer.price_of(self.item), Price::Decimal(_))
            || (has_opened || pass.gate == self.gate_hash())
                && offer.amount(host, self.item).await? <= pass.amount)
    }

    /// On another chain, the same address may have another owner.
    async fn ask_wallet(
        &self,
        host: &dyn Host,
        sign_in: &SignIn,
        network: &str,
    ) -> Result<(), PaymentError> {
        let offers = self.gate.offers.iter().filter(|offer| offer.route().network == network);
        let node = offers.into_iter().find_map(|offer| offer.rail.watched_node());
        let (node, (wallet, hash, signature)) =
            node.zip(sign_in.on_evm()).ok_or(Reason::SignInInvalid)?;
        match wallet_accepts(host, node, wallet, hash, signature).await.reported(host)? {
            true => Ok(()),
            false => Err(Reason::SignInInvalid.into()),
        }
    }

    /// Gives how many calls are used with this one. `None` if none was left.
    async fn count(&self, host: &dyn Host, found: &Found) -> Result<Option<u64>, StoreError> {
        let count = |all: &mut PassesRecord| {
            all.learn(&found.all, &found.standings, host.now());
            let pass = all.find(found.pass.payment)?;
            if let Some(allowance) = found.period.allowance {
                pass.used = Some(pass.used + 1).filter(|used| *used <= allowance)?;
            }
            pass.note_tool(self.tool());
            Some(pass.used)
        };
        // Most calls on a pass with no limit change nothing, and need not queue for its key.
        let mut all = found.all.clone();
        match count(&mut all) {
            Some(used) if all == found.all => Ok(Some(used)),
            _ => found.update(host).change(count).await,
        }
    }

    /// A sale whose own call failed is owed, and would be refunded although its pass is in use.
    async fn book_as_served(&self, host: &dyn Host, found: &Found) -> Result<(), Problem> {
        let mut is_refunded = false;
        let subject = Subject::new(self.gate, host, found.pass.payment);
        let booked = subject.revise(|mut payment| {
            is_refunded = is_taken_back(&payment);
            let is_due = !is_refunded && !payment.is_served();
            payment.booking.was_pass_used = true;
            is_due.then_some(payment)
        });
        match booked.await.reported(host) {
            Ok(_) if is_refunded => Err(ProblemKind::Refunded.into()),
            Ok(Some(payment)) => {
                subject.follow_up(&payment).await;
                Ok(())
            }
            Ok(None) => Ok(()),
            Err(problem) => {
                found.give_back_call(host).await;
                Err(problem)
            }
        }
    }
}

/// A buyer that cannot know its seller's host names its purchases from that seller instead.
fn names_purchases(sign_in: &SignIn) -> Option<&str> {
    sign_in.request_id.as_deref().filter(|_| sign_in.domain == NO_SITE)
}

impl Found {
    fn update<'a>(&'a self, host: &'a dyn Host) -> Update<'a, PassesRecord> {
        Update::at_most_once(host, &self.key)
            .keep_until(|all: &PassesRecord| Some(all.keep_until()))
    }

    async fn give_back_call(&self, host: &dyn Host) {
        if self.period.allowance.is_some() {
            let uncount = |all: &mut PassesRecord| {
                all.find(self.pass.payment).map(|pass| pass.used = pass.used.saturating_sub(1))
            };
            let _ = self.update(host).change(uncount).await.reported(host);
        }
    }
}
