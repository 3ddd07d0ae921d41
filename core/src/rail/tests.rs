use super::*;
use crate::chain::evm::grant::Grant;
use crate::chain::svm::{Signature, Transaction, sponsored::Sponsored};
use crate::chain::transfer::SIGNED_PROOF;
use alloc::collections::BTreeSet;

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
