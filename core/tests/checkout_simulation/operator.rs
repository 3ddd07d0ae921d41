//! The operator: the replicas' options, the buyer's enrolment, the limits and the reconciler.

use crate::scenario::{HOUR, LEASE, MINUTE, SECOND, STORM, Sabotage};
use crate::world::{START, World};
use crate::{merchant, stripe};
use alloy_primitives::{hex, keccak256};
use argon2::{Argon2, Params, PasswordHasher};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use farebox_core::engine::Service;
use farebox_core::store::MemoryStore;
use serde_json::{Value, json};
use std::sync::LazyLock;

pub const PUBLIC_URL: &str = "https://pay.example";
pub const BUYER_KEY: &str = "fbx_buyer_000000000000000b_secret";
pub const PLATFORM_KEY: &str = "fbx_platform_000000000000000a_secret";
pub const PASSWORD: &str = "twelve-or-more";
pub const CARD_ID: &str = "00000000-0000-4000-8000-000000000001";

/// Reading the signing key is slow, and a service keeps nothing once its tasks are gone, so a
/// thread's seeds and restarts share these.
pub fn service(replica: usize) -> Service {
    thread_local!(static SERVICES: [Service; 3] = std::array::from_fn(|_| new_service()));
    SERVICES.with(|services| services[replica].clone())
}

fn new_service() -> Service {
    let pkcs8 = hex!("3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420");
    let key = STANDARD.encode([&pkcs8[..], &[7; 32]].concat());
    let (first, second) = key.split_at(64);
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{first}\n{second}\n-----END PRIVATE KEY-----");
    let options = json!({
        "publicUrl": PUBLIC_URL,
        "signingKey": pem,
        "leaseSeconds": LEASE / SECOND,
        "merchantTimeoutSeconds": merchant::TIMEOUT / SECOND,
        "stripe": {
            "secretKey": "sk_test_1",
            "publishableKey": "pk_test_1",
            "apiUrl": stripe::URL,
            "experimentalSharedTokens": true,
        },
    });
    Service::new("checkout", &options.to_string(), "{}").unwrap()
}

/// A store that holds two keys, the buyer's password and a vaulted card.
pub fn enrolled_store() -> MemoryStore {
    static RECORDS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        let stored = |(key, record): (String, Value)| {
            (format!("farebox:checkout:{key}"), json!({"v": 1, "record": record}).to_string())
        };
        enrolment().into_iter().map(stored).collect()
    });
    let store = MemoryStore::new(usize::MAX);
    for (key, value) in RECORDS.iter() {
        assert!(store.swap(key, 0, value.clone(), None, START).unwrap());
    }
    store
}

fn enrolment() -> [(String, Value); 4] {
    let key = |text: &str, holder: Value| {
        let id = text.split('_').nth(2).unwrap();
        let record = json!({"id": id, "holder": holder, "createdAt": 0, "digest": keccak256(text)});
        (format!("key:{id}"), record)
    };
    // A hash names its own parameters, and these are the cheapest.
    let argon2 = Argon2::from(Params::new(Params::MIN_M_COST, 1, 1, None).unwrap());
    let hash = argon2.hash_password_with_salt(PASSWORD.as_bytes(), &[0; 16]).unwrap().to_string();
    let vaulted = json!({
        "customer": "cus_1", "paymentMethod": "pm_1",
        "brand": "visa", "last4": "4242", "expMonth": 1, "expYear": 2100,
    });
    let card = json!({
        "id": CARD_ID, "buyer": "buyer", "status": "active",
        "method": {"stripe": vaulted}, "created_at": 0,
    });
    [
        key(BUYER_KEY, json!({"role": "buyer", "buyer": "buyer"})),
        key(PLATFORM_KEY, json!({"role": "platform"})),
        ("password:buyer".into(), json!({"hash": hash, "failures": 0, "lockedUntil": 0})),
        (format!("card:{CARD_ID}"), card),
    ]
}

pub fn dollars(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

pub fn cents(dollars: &str) -> u64 {
    dollars.replace('.', "").parse().unwrap()
}

impl World {
    pub fn set_limits(&mut self) {
        let limits = json!({
            "cardId": CARD_ID,
            "version": 0,
            "purchaseLimit": {"amount": dollars(self.scenario.purchase_limit)},
            "recurringLimit": {"amount": dollars(self.scenario.budget), "period": "year"},
            "customLimit": null,
        });
        self.call_tool(PLATFORM_KEY, "set_card_spending_limits", &limits, |_, result| {
            result.expect("the limits are set before any fault");
        });
    }

    /// A few passes meet the faults. The last comes when every checkout has expired.
    pub fn schedule_reconciler(&mut self) {
        if self.is_sabotaged(Sabotage::Reconciler) {
            return;
        }
        let pass = |world: &mut World| world.send("reconcile", &json!({}), |_, _| {});
        for _ in 0..self.rng.u8(..3) {
            self.within(STORM / 3, pass);
        }
        for (delay, percent) in [(5 * MINUTE, 25), (2 * HOUR, 10), (8 * HOUR, 100)] {
            if self.chance(percent) {
                self.after(delay, pass);
            }
        }
    }
}
