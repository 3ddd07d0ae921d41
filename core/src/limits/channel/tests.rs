use super::*;
use crate::limits::{Limit, Span, Spend};

const SALT: B256 = B256::repeat_byte(1);
const PRICE: Amount = 10;

fn limits() -> [Limit; 2] {
    [
        Limit::money("total", 100, "USD", Span::Total),
        Limit::money("window", 60, "USD", Span::Rolling(50)),
    ]
}

/// A call at the time `now`, whose holder and id are `name`.
fn call(ledger: &mut LedgerRecord, name: u8, now: Millis) -> Turn {
    let (spend, limits) =
        (&Spend { id: name.to_string(), unit: "USD".into(), amount: PRICE }, &limits());
    let (terms, seller, holder) = (B64::ZERO, B64::ZERO, B64::repeat_byte(name));
    let want = Want {
        spend,
        limits,
        terms,
        seller,
        holder,
        until: now + 1,
        salt: SALT,
        is_patient: false,
        may_deposit: true,
    };
    let funding = Funding {
        target: 50,
        least: 0,
        is_modest: false,
        wallet: 1_000,
        nonce: B256::repeat_byte(name),
        expires_at: now + 600,
    };
    match ledger.take_channel(&want, now).unwrap() {
        Turn::Unfunded(_) => ledger.fund_channel(SALT, &want, &funding, now).unwrap(),
        turn => turn,
    }
}

fn standing(ledger: &LedgerRecord, now: Millis) -> Vec<[Amount; 3]> {
    ledger.usage(&limits(), now).iter().map(|it| [it.spent, it.locked, it.remaining]).collect()
}

fn suspect(number: u64) -> Suspect {
    Suspect { number, is_delivered: false }
}

#[test]
fn a_deposit_counts_in_every_window_and_its_calls_do_not_count_again() {
    let mut ledger = LedgerRecord::default();
    call(&mut ledger, 1, 0);
    assert_eq!(standing(&ledger, 0), [[0, 50, 50], [0, 50, 10]]);
    ledger.commit("1", Some(4));
    assert_eq!(standing(&ledger, 0), [[4, 46, 50], [4, 46, 10]]);
    assert_eq!(standing(&ledger, 1_000), [[4, 46, 50], [0, 46, 14]]);
}

#[test]
fn a_deposit_that_has_not_landed_is_signed_again_with_its_nonce() {
    let mut ledger = LedgerRecord::default();
    call(&mut ledger, 1, 0);
    let Turn::Drawn { deposit, .. } = call(&mut ledger, 2, 5) else { panic!() };
    assert_eq!(deposit.map(|it| (it.nonce[0], it.amount, it.expires_at)), Some((1, 50, 605)));
    assert_eq!(ledger.channels[0].outlay(), 50);
}

#[test]
fn only_a_confirmed_block_past_its_expiry_gives_an_unused_deposit_back() {
    let mut ledger = LedgerRecord::default();
    call(&mut ledger, 1, 0);
    for (time, is_confirmed, outlay) in [(599, true, 50), (600, false, 50), (600, true, 0)] {
        let nonces = vec![(B256::repeat_byte(1), false)];
        ledger.channels[0].see(&Reading { time, is_confirmed, nonces, ..Reading::default() });
        assert_eq!(ledger.channels[0].outlay(), outlay);
    }
}

#[test]
fn unanswered_calls_on_one_total_justify_one_price_between_them() {
    for (said, total, standing) in
        [(PRICE, PRICE, Standing::Open), (PRICE + 1, 0, Standing::Disputed)]
    {
        let mut ledger = LedgerRecord::default();
        (1..=3).for_each(|name| drop(call(&mut ledger, name, name.into())));
        ledger.correct(SALT, (0, Some(3)), said, &[suspect(1), suspect(2)], 0);
        let channel = &ledger.channels[0];
        assert_eq!((channel.total, channel.spent, channel.standing), (total, total, standing));
    }
}

#[test]
fn a_seller_that_corrects_for_no_call_of_ours_gets_no_new_channel() {
    let mut ledger = LedgerRecord::default();
    call(&mut ledger, 1, 0);
    ledger.correct(SALT, (0, Some(1)), 1, &[], 0);
    assert_eq!(
        (ledger.channels[0].total, ledger.may_open_channel(B64::ZERO, B64::ZERO)),
        (0, false)
    );
}

#[test]
fn a_new_channel_never_replaces_one_with_its_salt() {
    let mut ledger = LedgerRecord::default();
    call(&mut ledger, 1, 0);
    assert_eq!(call(&mut ledger, 2, 0), Turn::Busy);
    assert_eq!(ledger.channels[0].outlay(), 50);
}

#[test]
fn a_refund_concedes_no_more_than_was_signed() {
    for (said, spent) in [(PRICE, PRICE), (PRICE + 1, 0)] {
        let mut ledger = LedgerRecord::default();
        call(&mut ledger, 1, 0);
        ledger.channels[0].signed = PRICE;
        ledger.correct(SALT, (0, None), said, &[], 0);
        assert_eq!(ledger.channels[0].total, spent);
        assert_eq!(standing(&ledger, 0)[0], [spent, 50 - spent, 50]);
    }
}
