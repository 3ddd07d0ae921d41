use super::mcp::{GatewayMessage, GatewayMessageKind, GatewayRuling};
use super::request::{GatewayAdmission, GatewayRequest};
use super::response::{GatewayRelay, GatewayResponse};
use super::tools::GatewayOutcome;
use super::*;
use percent_encoding::percent_decode_str;

fn open(prices: Value) -> Result<Gateway, Error> {
    let options = json!({"upstream": "http://127.0.0.1:3000/v1", "rateLimit": 0, "prices": prices});
    Gateway::new(Options::of(&options)?)
}

fn pairs(headers: &[(&str, &str)]) -> Headers {
    headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect()
}

fn admit(gateway: &Gateway, line: &str, headers: &[(&str, &str)]) -> GatewayAdmission {
    let (method, target) = line.split_once(' ').unwrap();
    let (method, target, address) = (method.into(), target.into(), "10.0.0.1".into());
    gateway.admit(&GatewayRequest { method, target, headers: pairs(headers), address, now: 0 })
}

/// The rule's name and the target that is forwarded, or the denial's code.
fn verdict(gateway: &Gateway, line: &str) -> String {
    let GatewayAdmission { passage, denial, .. } = admit(gateway, line, &[]);
    match passage {
        Some(it) => format!("{} as {}", gateway.plan.rules[it.rule].name, it.upstream_target),
        None => denial.unwrap().code.into(),
    }
}

fn shop() -> Gateway {
    let prices = json!({
        "GET /*": "0", "GET /reports/*": "$0.05", "get /reports/sample": "0",
        "GET /reports/:id/full": "0.50", "GET /secret": "1", "POST /jobs/{id}": "0.05",
    });
    open(prices).unwrap()
}

#[test]
fn a_request_is_forwarded_as_it_was_matched_or_not_at_all() {
    let gateway = shop();
    for (line, expected) in [
        ("GET /reports", "GET /reports/* as /v1/reports"),
        ("HEAD //a/../%72eports/./x%2c/?q=%2f", "GET /reports/* as /v1/reports/x%2C/?q=%2f"),
        ("GET http://other.test/../reports/1/full", "GET /reports/:id/full as /v1/reports/1/full"),
        ("GET /reports/sample", "GET /reports/sample as /v1/reports/sample"),
        ("GET /reports/SAMPLE", "GET /reports/* as /v1/reports/SAMPLE"),
        ("GET /docs/a%2Fb;v=1", "GET /* as /v1/docs/a%2Fb;v=1"),
        ("GET /caf%c3%a9?method=x", "GET /* as /v1/caf%C3%A9?method=x"),
        ("POST /jobs/why%3F", "POST /jobs/{id} as /v1/jobs/why%3F"),
        ("POST /jobs/1%2Fcancel", "ambiguous_path"),
        ("POST /jobs/;x", "ambiguous_path"),
        ("POST /Jobs/1", "no_rule"),
        ("DELETE /reports/1", "no_rule"),
        ("GET /REPORTS/1", "ambiguous_path"),
        ("GET /reports./1", "ambiguous_path"),
        ("GET /reports%2f1", "ambiguous_path"),
        ("GET /reports\\1", "ambiguous_path"),
        ("GET /%2572eports/1", "ambiguous_path"),
        ("GET /report%C5%BF/1", "ambiguous_path"),
        ("GET /REPORT~1/1", "ambiguous_path"),
        ("GET /reports/1/full.json", "ambiguous_path"),
        ("GET /secret/index.html", "ambiguous_path"),
        ("GET /docs/..;/secret", "bad_request"),
        ("GET /docs/%252e%252e/secret", "bad_request"),
        ("GET /secret%00.png", "bad_request"),
        ("GET /%c0%ae", "bad_request"),
        ("GET /a?x=1&%5Fmethod=DELETE", "bad_request"),
        ("OPTIONS *", "bad_request"),
        ("TRACE /a", "not_supported"),
    ] {
        assert_eq!(verdict(&gateway, line), expected, "{line}");
    }
}

/// One of the things that some server does to a path.
fn misread(path: &str, quirk: usize) -> String {
    let each = |change: fn(&str) -> &str| Vec::from_iter(path.split('/').map(change)).join("/");
    match quirk {
        0 => percent_decode_str(path).decode_utf8_lossy().into(),
        1 => path.to_uppercase().to_lowercase(),
        2 => path.replace('\\', "/"),
        3 => each(|it| it.split(';').next().unwrap()),
        4 => each(|it| if it == ".." { it } else { it.trim_end_matches(['.', ' ']) }),
        5 => path.split(['?', '#', '\0']).next().unwrap().into(),
        _ => {
            let mut kept = Vec::new();
            for segment in path.split('/').filter(|it| !matches!(*it, "" | ".")) {
                if segment == ".." {
                    kept.pop();
                } else {
                    kept.push(segment);
                }
            }
            format!("/{}", kept.join("/"))
        }
    }
}

fn cents(path: &str) -> u32 {
    match Vec::from_iter(path.split('/').filter(|it| !it.is_empty()))[..] {
        ["v1", "reports", "sample"] => 0,
        ["v1", "reports", _, "full"] => 50,
        ["v1", "reports", ..] => 5,
        ["v1", "secret"] => 100,
        ["v1", ..] => 0,
        _ => u32::MAX,
    }
}

#[test]
fn no_spelling_gets_any_server_to_give_more_than_was_paid_for() {
    const WORDS: [&str; 12] = [
        "reports",
        "reports",
        "REPORTS",
        "%72eports",
        "%2572eports",
        "secret",
        "full",
        "Full",
        "sample",
        "1",
        "..",
        "",
    ];
    const JOINTS: [&str; 20] = [
        "/", "/", "/", "/", "/", "/", "//", "%2F", "%252f", "\\", "%5C", ";x/", "%3B/", "./",
        "%20/", "%3F", "%23", "%00", "/%2e%2E/", "/./",
    ];
    let (gateway, mut rng, mut admitted) = (shop(), fastrand::Rng::with_seed(1), [0; 6]);
    for _ in 0..20_000 {
        let mut target = String::from("/");
        for at in 0..rng.usize(1..8) {
            let pieces: &[&str] = if at % 2 == 0 { &WORDS } else { &JOINTS };
            target += pieces[rng.usize(..pieces.len())];
        }
        let Some(passage) = admit(&gateway, &format!("GET {target}"), &[]).passage else {
            continue;
        };
        admitted[passage.rule] += 1;
        for _ in 0..20 {
            let mut path = passage.upstream_target.clone();
            for _ in 0..rng.usize(..6) {
                path = misread(&path, rng.usize(..7));
            }
            assert!(cents(&path) <= [0, 5, 0, 50, 100][passage.rule], "{target} is read as {path}");
        }
    }
    assert!([0, 1, 4].iter().all(|rule| admitted[*rule] > 100), "{admitted:?}");
}

#[test]
fn a_buyer_cannot_write_the_headers_that_the_upstream_trusts() {
    let forged = [
        ("Host", "shop.test"),
        ("Farebox_Payer", "me"),
        ("farebox.idempotency.key", "1"),
        ("X_Forwarded_For", "1.1.1.1"),
        ("X-HTTP-Method-Override", "DELETE"),
        ("X-Original-URL", "/secret"),
        ("Payment-Signature", "…"),
        ("Connection", "x-forwarded-for, X-Hop"),
        ("X-Hop", "1"),
        ("Accept", "*/*"),
    ];
    let expected = [
        ("host", "127.0.0.1:3000"),
        ("x-forwarded-for", "10.0.0.1"),
        ("x-forwarded-host", "shop.test"),
        ("x-forwarded-proto", "http"),
        ("Accept", "*/*"),
    ];
    assert_eq!(admit(&shop(), "GET /a", &forged).passage.unwrap().headers, pairs(&expected));
}

#[test]
fn a_paid_redirect_never_leads_to_a_second_payment() {
    let gateway = shop();
    let outcome = |line: &str, status, location| {
        let passage = admit(&gateway, line, &[]).passage.unwrap();
        let GatewayRelay { denial, next, status, headers } = gateway.relay(&GatewayResponse {
            status,
            headers: pairs(&[("Location", location)]),
            method: line.split(' ').next().unwrap().into(),
            target: passage.target,
            origin: "https://shop.test".into(),
            paid_rule: Some(passage.rule),
            hops: 0,
        });
        let next = next.map(|it| format!("follow {} {}", it.method, it.target));
        denial
            .map(|it| it.code.into())
            .or(next)
            .unwrap_or_else(|| format!("{status} {}", headers[0].1))
    };
    for (line, status, location, expected) in [
        (
            "GET /reports/a?q=1",
            301,
            "http://localhost:3000/v1/reports/a/?q=1",
            "301 /reports/a/?q=1",
        ),
        ("GET /reports/a", 302, "b", "follow GET /reports/b"),
        ("GET /reports/a", 302, "https://shop.test/reports/b", "follow GET /reports/b"),
        ("GET /reports/a", 302, "/v1//docs#top", "follow GET /docs"),
        ("POST /jobs/1", 303, "/v1//docs#top", "303 /docs#top"),
        ("GET /reports/a", 302, "https://cdn.test/a", "302 https://cdn.test/a"),
        ("GET /reports/a", 302, "../secret", "upstream_redirect"),
        ("GET /reports/a", 302, "/v10/admin", "upstream_redirect"),
        ("POST /jobs/1", 303, "/v1/reports/1", "follow GET /reports/1"),
        ("POST /jobs/1", 303, "/v1/secret", "200 /secret"),
        ("POST /jobs/1", 307, "2", "follow POST /jobs/2"),
        ("GET /reports/a", 402, "/v1/a", "upstream_wants_payment"),
    ] {
        assert_eq!(outcome(line, status, location), expected, "{location}");
    }
}

#[test]
fn a_doubtful_rule_is_refused_with_its_fix() {
    for (prices, words) in [
        (json!({}), "There is no rule"),
        (json!({"GET /a": "1", "echo": "1"}), "serves one or the other"),
        (json!({"GET /a/:x": "1", "get /A/{y}/": "2"}), "is for the same thing"),
        (json!({"GET /files/*.pdf": "1"}), "A wildcard is a whole segment"),
        (json!({"GET reports": "1"}), "must start with a slash"),
        (json!({"GET/reports": "1"}), "needs a space"),
        (json!({"GET /a?b=1": "1"}), "has a query"),
        (json!({"HEAD /a": "1"}), "never charged"),
        (json!({"GET /openapi.json": "0"}), "Set `openapiPath`"),
        (json!({"resources": "1"}), "only tools are sold"),
        (json!({"echo": null}), "has no value"),
    ] {
        let message = open(prices).err().unwrap().message;
        assert!(message.contains(words), "{message}");
    }
}

fn send(gateway: &Gateway, method: &str, name: &str, meta_keys: &[&str]) -> GatewayRuling {
    gateway.rule_on(GatewayMessage {
        kind: GatewayMessageKind::Request,
        method: method.into(),
        name: Some(name.into()),
        version: None,
        meta_keys: meta_keys.iter().map(ToString::to_string).collect(),
        headers: Vec::new(),
        client: String::new(),
        now: 0,
    })
}

#[test]
fn only_what_has_a_rule_is_asked_of_an_mcp_server() {
    let gateway = open(json!({"get-sum": "0.01", "prompts": "0"})).unwrap();
    let code = |method, name| send(&gateway, method, name, &[]).error.map(|it| it.code);
    assert_eq!([code("tools/call", "get-sum"), code("prompts/get", "a")], [None, None]);
    assert_eq!(code("tools/call", "Get-Sum"), Some(-32602));
    for method in ["resources/read", "tasks/result", "Tools/Call", "completion/complete"] {
        assert_eq!(code(method, "ref/resource"), Some(-32601), "{method}");
    }
    let keys = ["x402/payment", "FAREBOX/payment", "x402.payment", "progressToken", "traceparent"];
    assert_eq!(send(&gateway, "tools/call", "get-sum", &keys).meta_keys, ["traceparent"]);
    let warnings = gateway.check_tools(&["get_sum".into()]).unwrap();
    assert!(warnings[0].ends_with("Did you mean \"get_sum\"?"), "{warnings:?}");
}

#[test]
fn a_buyer_with_a_payment_has_its_own_allowance_and_is_told_to_keep_the_payment() {
    let options = json!({"command": ["server"], "rateLimit": 1, "priceFlags": ["sum=0.01"]});
    let gateway = Gateway::new(Options::of(&options).unwrap()).unwrap();
    let status = || send(&gateway, "tools/call", "sum", &[]).error.map(|it| it.status);
    assert_eq!([status(), status()], [None, Some(429)]);
    let paid = || send(&gateway, "tools/call", "sum", &["x402/payment"]);
    assert_eq!(paid().rule, Some(0));
    assert!(to_json(&paid().result).contains("\"retryable\":true"));
}

#[test]
fn every_form_of_the_upstreams_own_challenge_is_known() {
    let is_challenge = |failure: Value| {
        GatewayOutcome { meta_keys: Vec::new(), failure: Some(failure.to_string()) }
            .screen()
            .is_challenge
    };
    assert!(is_challenge(json!({"isError": true, "_meta": {"x402/error": {"x402Version": 2}}})));
    assert!(is_challenge(json!({"code": 402, "message": "Pay"})));
    assert!(is_challenge(json!({"code": -32042, "data": {"challenges": []}})));
    assert!(!is_challenge(json!({"code": -32042, "data": {"elicitations": []}})));
    assert!(!is_challenge(json!({"isError": true, "content": [{"type": "text", "text": "No."}]})));
}
