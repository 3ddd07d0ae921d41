//! Looks for buyers' signatures in what is stored, since whoever reads one could submit the
//! payment, and for all that is private in the books.

use crate::checks::Violation;
use crate::world::World;
use farebox_core::internals::svm::Transaction;
use serde_json::Value;

/// Text that a record would hold if it held the payload's signature.
pub fn signatures_in(payload: &Value) -> Vec<String> {
    if let Some(voucher) = payload.get("voucher") {
        let deposit = &payload["deposit"]["authorization"]["erc3009Authorization"];
        return [signatures_in(voucher), signatures_in(deposit)].concat();
    } else if let Some(signature) = payload["signature"].as_str() {
        // A contract's call has the two halves of an EVM signature apart.
        return vec![signature.trim_start_matches("0x")[..64].into()];
    }
    let Some(encoded) = payload["transaction"].as_str() else { return Vec::new() };
    // The buyer's follows the count and the fee payer's, in bytes 65 to 128.
    let buyers = Transaction::decode(encoded).unwrap().signatures()[1];
    vec![buyers.to_string(), encoded[88..172].into()]
}

impl World {
    /// `text` is a sale or an event. Every call's arguments name a purchase, and every result is output.
    pub fn look_for_secrets(&mut self, text: &str) {
        let secrets = self.signatures.iter().chain(&self.tickets).map(String::as_str);
        if secrets.chain(["purchase", "output"]).any(|secret| text.contains(secret)) {
            self.history.violations.push(Violation::SecretInBooks);
        }
    }

    pub fn look_for_signatures(&mut self, key: &str, value: &str) {
        let mut held =
            self.signatures.iter().filter(|signature| value.contains(*signature)).peekable();
        // A channel's vouchers are the seller's money.
        if held.peek().is_none()
            || key.starts_with("farebox:channel:") && held.all(|it| self.channels.is_voucher(it))
        {
            return;
        }
        // A relayer keeps what it broadcasts, so that another process can send it again.
        if key.starts_with("farebox:relayer:") {
            self.history.count("signatures in a relayer's transaction");
        } else if self.scenario.rail.is_metered() && value.contains(r#""tab":"#) {
            self.history.count("signatures in a tab");
        } else {
            self.note(format_args!("{key} holds a signature"));
            self.history.violations.push(Violation::StoredSignature);
        }
    }
}
