use super::*;
use crate::chain::evm::grant::Grant;
use crate::chain::svm::{Signature, Transaction, sponsored::Sponsored};
use crate::chain::transfer::SIGNED_PROOF;

#[derive(Deserialize)]
struct Line {
    record: Stored,
}

#[derive(Deserialize)]
struct Stored {
    terms: Terms,
    evidence: Option<Evidence>,
}

/// A record opens whatever its evidence is, so only this shows that a rail can still read that.
#[test]
fn each_form_of_stored_evidence_can_be_read() {
    let form = |line: &String| {
        let Line { record: Stored { terms, evidence } } = serde_json::from_str(line).unwrap();
        let evidence = evidence?;
        let text = || evidence.read::<String>().unwrap();
        Some(match (terms.network.starts_with("eip155:"), terms.scheme == SIGNED_PROOF) {
            (true, false) => match evidence.read().unwrap() {
                Grant::Authorization(_) => "authorization",
                Grant::Permit(_) if terms.scheme == "upto" => "metered permit",
                Grant::Permit(_) => "permit",
            },
            (true, true) => text().parse::<B256>().map(|_| "hash").unwrap(),
            (false, true) => text().parse::<Signature>().map(|_| "id").unwrap(),
            (false, false) => {
                assert!(Sponsored::read(Transaction::decode(&text()).unwrap()).is_ok());
                "transaction"
            }
        })
    };
    let lines = crate::store::released::lines_of("gate-payment");
    let forms: BTreeSet<_> = lines.iter().filter_map(form).collect();
    let all = ["authorization", "permit", "metered permit", "hash", "id", "transaction"];
    assert_eq!(forms, all.into());
}

#[test]
fn a_facilitators_account_outlasts_a_listing_that_lacks_it() {
    const NETWORK: &str = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1";
    const ACCOUNT: &str = "CKPKJWNdJEqa81x7CkZ14BVPiY6y16Sxs7owznqtWYp5";
    let options = json!({
        "chain": NETWORK, "token": "USDC", "amount": "0.05", "facilitator": "http://127.0.0.1:1",
        "payTo": "9WzDXwBbmkg8ZTbNMqUxvQRAyrZzDsGYdLVL9zYtAWWM",
    });
    let gate = crate::engine::Service::new("gate", &options.to_string(), "{}").unwrap();
    let offered = |now, extras: &[Value]| {
        let kind =
            |it| json!({"x402Version": 2, "scheme": "exact", "network": NETWORK, "extra": it});
        let body = json!({"kinds": Vec::from_iter(extras.iter().map(kind))}).to_string();
        let mut task = gate.task("challenge".into(), "{}".into(), &[0; 32]);
        assert_eq!(task.start(now).parse::<Value>().unwrap()["effects"][0]["type"], "http");
        let step = task.resume(1, json!({"status": 200, "body": body}).to_string(), now);
        step.parse::<Value>().unwrap()["value"]["challenge"]["accepts"][0]["extra"]["feePayer"]
            .take()
    };
    assert_eq!(offered(0, &[json!({}), json!({"feePayer": ACCOUNT})]), ACCOUNT);
    assert_eq!(offered(600_000, &[json!({"feePayer": "none"})]), ACCOUNT);
    assert_eq!(offered(605_000, &[json!({})]), ACCOUNT);
}
