use super::*;
use serde_json::{Value, json};

const HASH: &str = "0x5e1f";

fn read_from(responder: Responder, status: u16, body: &str) -> Verdict {
    let terms = r#"{"scheme":"exact","network":"eip155:1","amount":"50","asset":"","payTo":"","maxTimeoutSeconds":60}"#;
    read_settlement(Ok((status, body.into())), &serde_json::from_str(terms).unwrap(), responder)
}

fn read(status: u16, body: &str) -> Verdict {
    read_from(Responder::Service, status, body)
}

fn failure(reason: &str, transaction: &str, message: &str) -> String {
    json!({"success": false, "errorReason": reason, "transaction": transaction, "errorMessage": message})
        .to_string()
}

fn rejected(verdict: Verdict) -> Unsettled {
    let Verdict::Unsettled(unsettled) = verdict else { panic!("{verdict:?}") };
    unsettled
}

fn doubted(verdict: Verdict) -> Doubt {
    let Verdict::Unknown(doubt) = verdict else { panic!("{verdict:?}") };
    doubt
}

fn code_of(unsettled: &Unsettled) -> &str {
    match &unsettled.error {
        PaymentError::Refused(refusal) => &refusal.code,
        PaymentError::Problem(problem) => problem.kind.code(),
    }
}

#[test]
fn what_may_follow_a_broadcast_is_a_reported_doubt_under_any_status() {
    let submitted = "authorization nonce already submitted; transaction already on-chain";
    let bodies = [
        failure("invalid_exact_evm_failed_to_get_receipt", HASH, ""),
        failure("invalid_exact_evm_failed_to_execute_transfer", "", ""),
        failure("settle_exact_node_failure", "", ""),
        failure("invalid_exact_evm_transaction_failed: HTTP request failed", "", ""),
        failure("invalid_exact_solana_transaction_confirmation_failed", "", ""),
        failure("invalid_payload", HASH, submitted),
        failure("invalid_payload", "", submitted),
        failure("insufficient_funds", HASH, ""),
        failure("invalid_made_up_code", "", ""),
        failure("", "", ""),
        json!({"errorType": "settle_exact_failed_onchain"}).to_string(),
        json!({"errorType": "made_up"}).to_string(),
        json!({"errorReason": "insufficient_funds", "transaction": {"hash": HASH}}).to_string(),
        json!({"success": true, "amount": 50}).to_string(),
    ];
    for (body, status) in bodies.iter().flat_map(|it| [200, 400, 401, 429, 500].map(|n| (it, n))) {
        assert!(doubted(read(status, body)).report.is_some(), "{status} {body}");
    }
    assert_eq!(doubted(read(400, &bodies[0])).transaction.as_deref(), Some(HASH));
}

#[test]
fn the_sellers_and_the_facilitators_faults_are_reported_and_challenge_nobody() {
    for (reason, message) in [
        ("invalid_exact_evm_payload_authorization_to_address_kyt", ""),
        ("invalid_exact_svm_payload_transaction_receiver_ata_not_found", ""),
        ("invalid_bazaar_extension", ""),
        ("request_blocked_by_location", ""),
        ("invalid_exact_evm_failed_to_get_balance", ""),
        ("invalid_exact_evm_failed_to_verify_signature", ""),
        ("unsupported_chain", ""),
        ("invalid_exact_evm_insufficient_balance", "insufficient funds for gas * price: balance 0"),
    ] {
        let verified =
            json!({"isValid": false, "invalidReason": reason, "invalidMessage": message});
        for unsettled in [
            rejected(read(400, &failure(reason, "", message))),
            read_verification(Ok((200, verified.to_string())), Responder::Service).unwrap_err(),
        ] {
            assert_eq!(code_of(&unsettled), "SETTLEMENT_FAILED", "{reason}");
            assert!(unsettled.report.unwrap().message.contains(reason));
        }
    }
}

#[test]
fn a_buyers_fault_is_told_under_the_facilitators_code_and_to_nobody_else() {
    for (code, cause) in [
        ("insufficient_funds", Reason::InsufficientFunds),
        ("invalid_exact_evm_insufficient_balance", Reason::InsufficientFunds),
        ("invalid_exact_svm_payload_unknown_fourth_instruction", Reason::SettlementRefused),
    ] {
        let error = PaymentError::Refused(Refusal { code: code.into(), detail: cause.detail() });
        let expected = Unsettled { error, spent: Spent::No, report: None };
        for transaction in ["", &format!("0x{}", "0".repeat(64))] {
            assert_eq!(rejected(read(500, &failure(code, transaction, ""))), expected);
        }
    }
}

#[test]
fn a_revert_that_is_called_a_bad_payload_is_left_to_the_chain() {
    let doubt = doubted(read(400, &failure("invalid_payload", "", "execution reverted")));
    assert!(doubt.reverts);
}

#[test]
fn a_request_that_was_turned_away_moved_no_money_but_a_bare_400_may_have() {
    for status in [301, 308, 401, 403, 404, 429] {
        for body in ["", "<html>", r#"{"error":"Unauthorized"}"#] {
            assert_eq!(code_of(&rejected(read(status, body))), "SETTLEMENT_FAILED");
        }
    }
    for status in [200, 302, 400, 408, 409, 422, 499, 502] {
        doubted(read(status, r#"{"error":"Invalid request"}"#));
    }
}

#[test]
fn a_function_of_the_users_is_believed_unless_it_passes_on_a_doubt() {
    let own = |reason, hash| read_from(Responder::OwnFunction, 200, &failure(reason, hash, ""));
    assert_eq!(code_of(&rejected(own("payer_blocked", ""))), "payer_blocked");
    for reason in ["", "Card declined"] {
        assert_eq!(code_of(&rejected(own(reason, ""))), "settlement_refused");
    }
    assert_eq!(rejected(own("transaction_failed", HASH)).spent, Spent::Perhaps);
    for reason in ["settlement_pending", "settle_exact_node_failure", "socket hang up"] {
        doubted(own(reason, ""));
    }
}

#[test]
fn a_short_transfer_keeps_its_transaction() {
    let verdict = read(200, &failure("invalid_exact_evm_transfer_event_mismatch", HASH, ""));
    assert!(matches!(verdict, Verdict::Short(Some(hash), _) if hash == HASH));
}

#[test]
fn a_list_is_no_verdict() {
    for body in [r#"[true,"0x1"]"#, "[false]"] {
        doubted(read(200, body));
    }
    assert!(read_verification(Ok((200, "[true]".into())), Responder::Service).is_err());
}

#[test]
fn a_mutated_success_is_believed_only_while_it_fits_the_terms_and_is_never_a_refusal() {
    let genuine = r#"{"success":true,"transaction":"0x1","network":"eip155:1","amount":"50"}"#;
    let (mut rng, mut believed) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..3_000 {
        let mut bytes = genuine.as_bytes().to_vec();
        bytes[rng.usize(..genuine.len())] = *rng.choice(b"{}[]\":,019 e").unwrap();
        let body = String::from_utf8(bytes).unwrap();
        match read(rng.choice([200, 202, 500]).unwrap(), &body) {
            Verdict::Settled(transaction) => {
                let said: Value = body.parse().unwrap();
                assert!(said["success"] == true && said["transaction"] == transaction);
                assert!(said.get("amount").is_none_or(|it| it == "50"), "{body}");
                assert!(said.get("network").is_none_or(|it| it == "eip155:1"), "{body}");
                believed += 1;
            }
            Verdict::Unsettled(_) | Verdict::Short(..) => panic!("{body}"),
            Verdict::Unknown(_) => {}
        }
    }
    assert!(believed > 100);
}
