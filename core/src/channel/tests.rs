use super::*;

const NOW: Millis = 1_800_000_000_000;

fn units(count: u64) -> U256 {
    U256::from(count)
}

fn reading(block: u64, balance: u64, claimed: u64) -> Reading {
    let state = ChannelState {
        balance: units(balance),
        total_claimed: units(claimed),
        ..Default::default()
    };
    Reading { state, block, at: NOW, ..Default::default() }
}

fn funded(balance: u64) -> ChannelRecord {
    let mut record = ChannelRecord { delay: DAY, used_at: NOW, ..Default::default() };
    record.see(&reading(10, balance, 0));
    record
}

fn buy(record: &mut ChannelRecord, price: u64, charge: u64) {
    let (before, max) = (record.charged, record.charged + units(price));
    assert_eq!(record.admits(max, units(price), U256::ZERO), Ok(()));
    let voucher = Voucher { max, signature: Bytes::new() };
    record.turn = Some(Turn { purchase: B256::ZERO, before, began_at: NOW, voucher });
    record.end_turn(units(charge));
}

#[test]
fn a_voucher_is_for_the_total_plus_the_price_and_within_the_balance() {
    let mut record = funded(25);
    buy(&mut record, 10, 7);
    let admits = |max, price, deposit| record.admits(units(max), units(price), units(deposit));
    assert_eq!(admits(17, 10, 0), Ok(()));
    assert_eq!([admits(16, 10, 0), admits(20, 10, 0)], [Err(Reason::WrongTotal); 2]);
    assert_eq!(admits(26, 19, 0), Err(Reason::OverBalance));
    assert_eq!(admits(26, 19, 1), Ok(()));
}

#[test]
fn a_turn_that_charged_nothing_leaves_the_voucher_to_claim_with() {
    let mut record = funded(100);
    buy(&mut record, 10, 10);
    buy(&mut record, 50, 0);
    assert_eq!((record.claim_to(), record.last.unwrap().voucher.max), (units(10), units(10)));
}

#[test]
fn a_lagging_node_does_not_undo_a_deposit() {
    let mut record = funded(100);
    record.see(&reading(9, 0, 0));
    assert_eq!(record.cover(), units(100));
    record.see(&Reading { at: NOW + LONGEST_LAG, ..reading(9, 0, 0) });
    assert_eq!(record.cover(), U256::ZERO);
}

#[test]
fn a_deposit_that_was_confirmed_stays_so_while_the_channel_holds_it() {
    let mut record = funded(100);
    record.see(&Reading { unconfirmed: units(150), ..reading(11, 0, 0) });
    assert_eq!((record.cover(), record.unconfirmed), (units(100), units(50)));
    record.see(&Reading { unconfirmed: units(30), ..reading(12, 0, 0) });
    assert_eq!((record.cover(), record.unconfirmed), (units(30), U256::ZERO));
}

#[test]
fn a_channel_whose_money_has_vanished_is_watched_for_a_day() {
    let mut record = funded(100);
    buy(&mut record, 10, 10);
    record.see(&reading(11, 0, 0));
    assert_eq!([NOW + DAY - 1, NOW + DAY].map(|at| record.needs_watching(at)), [true, false]);
}

#[test]
fn a_signed_refund_is_spoken_for_until_its_nonce_has_passed() {
    let (mut record, voucher) = (funded(100), Voucher { max: U256::ZERO, signature: Bytes::new() });
    record.refund =
        Some(SignedRefund { nonce: U256::ZERO, amount: units(95), signed_at: NOW, voucher });
    record.see(&reading(11, 100, 0));
    assert_eq!(record.admits(units(10), units(10), U256::ZERO), Err(Reason::OverBalance));
    let mut landed = reading(12, 5, 0);
    landed.state.refund_nonce = U256::ONE;
    record.see(&landed);
    assert_eq!(record.cover(), units(5));
    assert_eq!(record.admits(units(10), units(10), U256::ZERO), Err(Reason::WrongTotal));
}

#[test]
fn a_withdrawal_stops_vouchers_and_makes_the_claim_urgent() {
    let mut record = funded(100);
    buy(&mut record, 10, 10);
    assert!(!record.is_urgent(NOW) && record.is_urgent(NOW + DAY / 4));
    record.chain.withdraw_requested_at = 1;
    assert!(record.is_urgent(NOW));
    assert_eq!(record.admits(units(20), units(10), U256::ZERO), Err(Reason::Withdrawing));
}

#[test]
fn a_second_deposit_is_not_sent_while_the_first_is_unspent() {
    let mut record = funded(100);
    assert!(!record.needs_deposit(units(10), units(100)));
    buy(&mut record, 10, 10);
    assert!(record.needs_deposit(units(20), units(100)));
}

#[test]
fn the_sales_of_a_channel_add_up_to_what_is_unclaimed_and_lost() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let (mut record, mut sales) = (funded(1_000), Vec::new());
        for _ in 0..random.usize(1..20) {
            let charge = random.u64(0..=10);
            buy(&mut record, 10, charge);
            sales.push((record.charged, units(charge)));
        }
        let charged: u64 = record.charged.to();
        let claimed = random.u64(0..=charged);
        let balance = random.u64(claimed..=charged + 5);
        record.see(&Reading { is_paid_out: true, ..reading(11, balance, claimed) });
        let parts = sales.iter().map(|(total, charge)| record.outstanding(*total, *charge));
        let sums = parts.fold((U256::ZERO, U256::ZERO), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        assert_eq!(sums, (record.claimable(), record.lost()));
        assert_eq!(units(claimed) + sums.0 + sums.1, record.charged);
    }
}

#[test]
fn a_claimed_voucher_buys_nothing_more() {
    let mut record = funded(100);
    buy(&mut record, 10, 4);
    assert_eq!(record.admits(units(10), units(6), U256::ZERO), Ok(()));
    record.publish(units(10));
    record.see(&reading(11, 100, 4));
    assert_eq!(record.admits(units(10), units(6), U256::ZERO), Err(Reason::VoucherPublic));
    buy(&mut record, 10, 10);
    record.see(&reading(12, 100, 14));
    assert!(record.published.is_empty() && record.is_public(units(10)));
}

#[test]
fn a_call_made_during_a_claim_does_not_make_the_next_claim_due() {
    let mut record = funded(100);
    buy(&mut record, 10, 10);
    buy(&mut record, 10, 10);
    assert!(record.is_claim_due(NOW + HOUR, HOUR));
    record.see(&Reading { at: NOW + HOUR, ..reading(11, 100, 10) });
    assert!(
        !record.is_claim_due(NOW + HOUR + MINUTE, HOUR)
            && record.is_claim_due(NOW + 2 * HOUR, HOUR)
    );
}

#[test]
fn no_deposit_is_sent_beside_one_that_is_on_its_way() {
    let (mut record, [first, second]) = (funded(0), [1, 2].map(B256::repeat_byte));
    record.awaited_deposit = Some((first, NOW));
    assert!(record.awaits_other_deposit(second, NOW) && !record.awaits_other_deposit(first, NOW));
    assert!(!record.awaits_other_deposit(second, NOW + AWAIT_DEPOSIT_FOR));
    record.see(&Reading { unconfirmed: units(100), ..reading(11, 0, 0) });
    assert!(record.awaits_other_deposit(second, NOW + HOUR));
    record.see(&reading(12, 100, 0));
    assert!(!record.awaits_other_deposit(second, NOW));
}

#[test]
fn a_refund_that_keeps_the_last_call_from_being_paid_takes_all_that_is_left() {
    let (mut record, voucher) = (funded(30), Voucher { max: U256::ZERO, signature: Bytes::new() });
    record.refund =
        Some(SignedRefund { nonce: U256::ZERO, amount: units(1), signed_at: NOW, voucher });
    for amount in [1, 10] {
        buy(&mut record, 10, 10);
        record.widen_refund();
        assert_eq!(record.refund.as_ref().unwrap().amount, units(amount));
    }
}
