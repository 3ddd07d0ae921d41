//! Calls on a pass that the payer has bought, by `sign-in-with-x`.

use super::delivery::Resend;
use super::errors::{canceled, payment_error, quoted, signer_error};
use super::purchase::Purchase;
use super::seats::{HeldSeat, Sharing};
use super::{SellerReply, SignedPayment};
use crate::chain::evm::SignError;
use crate::chain::sign_in::{NO_SITE, SignIn, domain_of, kind_on, purchase_name};
use crate::common::*;
use crate::json::to_base64;
use crate::wire::{PassTerms, SIGN_IN, X402Payment};

/// A seller that does not say how long it remembers a payer is tried for this long.
const USUAL_MEMORY: Millis = 30 * DAY;
const MAX_PURCHASES: usize = 32;
const NO_ADDRESS: &str = "An MCP server sells a pass, but its client knows no address, so the pass \
                          would end with this connection. Give the call a `seller`.";

/// What has been bought from one seller, for one set of tools. Only the seller knows what is left.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct PassNote {
    network: String,
    /// By name, when each would end if it began at once.
    purchases: BTreeMap<String, Millis>,
    /// Rises as each purchase begins and ends.
    changes: u64,
}

store::record!(PassNote, fixture = payer_pass);

/// A challenge's offer to let its payer back in, as far as that is safe to sign.
pub(super) struct Invitation {
    key: String,
    terms: Option<PassTerms>,
    /// It lacks the account and the signature.
    message: SignIn,
}

impl Purchase<'_> {
    /// A seller could ask for a sign-in to another site, and use it there. So the domain is the host
    /// that the request went to, or else none, with the names of purchases from this very seller.
    pub fn invitation(&self) -> Option<Invitation> {
        let extension = self.challenge.extension(SIGN_IN)?;
        let (info, terms) = (extension.read::<RawObject>("info")?, self.challenge.pass());
        self.request.sign_in("")?;
        let word = |name, is_allowed: fn(u8) -> bool| {
            info.read(name).filter(|it: &String| it.len() <= 128 && it.bytes().all(is_allowed))
        };
        let time = |name| word(name, |byte| byte.is_ascii_graphic());
        let (domain, uri, place) = match self.request.is_http() {
            true => {
                let (url, host) = (self.seller.label.as_ref()?, self.seller.host.as_ref()?);
                if info.read::<&str>("domain") != Some(host) || domain_of(url) != Some(host) {
                    self.report_other_domain(terms.is_some());
                    return None;
                }
                (host.clone(), url.clone(), if terms.is_some() { host } else { url }.clone())
            }
            false => {
                terms.as_ref()?;
                let place =
                    format!("{}{}", self.seller_name(), self.connection().unwrap_or_default());
                (NO_SITE.into(), format!("https://{NO_SITE}"), place)
            }
        };
        let id = terms.as_ref().map_or("", |it| &it.id);
        let name = hash_parts(&[domain.as_bytes(), place.as_bytes(), id.as_bytes()]);
        let message = SignIn {
            domain,
            uri,
            version: "1".into(),
            nonce: word("nonce", |byte| byte.is_ascii_alphanumeric())?,
            issued_at: time("issuedAt")?,
            expiration_time: time("expirationTime"),
            ..SignIn::default()
        };
        Some(Invitation { key: format!("{}:pass:{name:x}", self.payer.prefix), terms, message })
    }

    /// A server's own name and addresses are its mere word, so it could give those of another.
    fn connection(&self) -> Option<&str> {
        self.call.connection.as_deref().filter(|_| self.seller.identity.is_none())
    }

    fn report_other_domain(&self, sells_pass: bool) {
        let message = "A seller's pass is for another site than the one that was called, so it \
                       cannot be used, and each call is paid for.";
        if sells_pass {
            self.host.report(Report::new("pass_unusable", message));
        }
    }

    /// `None` if the seller has answered a sign-in. Otherwise the turn to buy, so that calls side by
    /// side buy one pass between them.
    pub async fn use_pass_or_take_turn(
        &self,
        invitation: &Invitation,
    ) -> Result<Option<HeldSeat<'_>>, Error> {
        let read = || async {
            let note = store::read::<PassNote>(self.host, &invitation.key).await;
            note.map_err(|error| self.journal().error(error))
        };
        let (mut note, mut message) = (read().await?, invitation.message.clone());
        loop {
            if let Some(note) = &note
                && self.sign_in(invitation, message.clone(), note).await?
            {
                return Ok(None);
            }
            let key = format!("{}:turn", invitation.key);
            let turn = self.take_seat(key, Sharing::Exclusive).await?;
            match read().await {
                Ok(latest) if latest == note => {
                    if note.is_none() && self.connection().is_some() {
                        self.host.report(Report::new("pass_unusable", NO_ADDRESS));
                    }
                    return Ok(Some(turn));
                }
                latest => {
                    turn.leave(false).await;
                    note = latest?;
                }
            }
            // The wait may have outlasted the challenge's own time.
            if invitation.terms.is_some() && self.host.now() > self.started_at + 2 * MINUTE {
                message.issued_at = iso_time(self.host.now());
            }
        }
    }

    /// Whether the seller's reply is the call's outcome.
    async fn sign_in(
        &self,
        Invitation { terms, .. }: &Invitation,
        mut message: SignIn,
        note: &PassNote,
    ) -> Result<bool, Error> {
        let (payer, host) = (self.payer, self.host);
        payer.policy.check_time(host.now())?;
        payer.policy.check_host(self.seller.host.as_deref())?;
        let Some(chain) = payer.chain(&note.network) else { return Ok(false) };
        message.address = chain.address.clone().unwrap_or_default();
        message.chain_id = note.network.clone();
        message.kind = kind_on(&note.network).unwrap_or_default().into();
        message.request_id = (message.domain == NO_SITE)
            .then(|| Vec::from_iter(note.purchases.keys().map(String::as_str)).join("."));
        let Some(text) = message.message() else { return Ok(false) };
        let signing = self.cancellation.interrupts(chain.wallet.sign_message(host, &text));
        message.signature = match signing.await.ok_or_else(canceled)? {
            Err(SignError::Unsupported(_)) if terms.is_none() => return Ok(false),
            signed => signed.map_err(|error| signer_error(host, error))?,
        };

        let attach = self.request.sign_in(&to_base64(&to_json(&message))).unwrap_or_default();
        let resend = to_raw(&Resend { attach, timeout_ms: payer.timeout, url: None });
        let reply = self.cancellation.interrupts(host.call("send", resend, None)).await;
        let reply = reply.and_then(Result::ok).ok_or_else(canceled)?;
        let reply: SellerReply = serde_json::from_str(&reply).unwrap_or_default();
        let Some(challenge) = self.call.request.challenge(&reply) else { return Ok(true) };
        // These say nothing against the pass, so a new one would be money wasted.
        let faults = [Reason::SignInInvalid, Reason::SignInExpired, Reason::SignInUsed];
        match challenge.error.filter(|it| faults.iter().any(|fault| it.starts_with(fault.code()))) {
            Some(reason) => {
                let message = format!("The seller refused the sign-in: {}", quoted(&reason));
                Err(payment_error("SIGN_IN_REFUSED", true, message))
            }
            None => Ok(false),
        }
    }

    /// Comes before the payment leaves, and again once it has been answered.
    pub async fn note_pass(&self, invitation: Option<&Invitation>, paid: &SignedPayment) {
        let Some(Invitation { key, terms, .. }) = invitation else { return };
        let payment = X402Payment::from_json(&paid.message).ok();
        let name = payment.as_ref().and_then(X402Payment::ticket).map(keccak256).map(purchase_name);
        let period = terms.as_ref().map_or(0, |it| it.seconds.min(1 << 32) * 1000);
        let update = Update::idempotent(self.host, key);
        let end = self.host.now() + period;
        let update = update.keep_until(|note: &PassNote| {
            // A seller may add the periods up.
            let left = note.purchases.values().map(|it| it.saturating_sub(self.host.now()));
            Some(self.host.now() + left.sum::<Millis>().max(period) + USUAL_MEMORY)
        });
        let noted = update.change(|note: &mut PassNote| {
            (note.network, note.changes) = (paid.network.clone(), note.changes + 1);
            let Some(name) = &name else { return };
            if note.purchases.len() >= MAX_PURCHASES && !note.purchases.contains_key(name) {
                let first = note.purchases.iter().min_by_key(|it| it.1).map(|it| it.0.clone());
                note.purchases.remove(&first.unwrap_or_default());
            }
            note.purchases.insert(name.clone(), end);
        });
        if let Err(error) = noted.await {
            self.journal().error(error);
        }
    }
}
