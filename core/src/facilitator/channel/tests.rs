use super::quota::{Quota, QuotaRecord};
use super::rules::*;
use super::*;
use crate::chain::evm::channel::{ClaimRow, ClaimedVoucher, SignedVoucher};

fn config(salt: u8) -> ChannelConfig {
    let [payer, payer_authorizer, receiver, receiver_authorizer, token] =
        [1, 2, 3, 4, 5].map(Address::repeat_byte);
    let (withdraw_delay, salt) = (900, B256::repeat_byte(salt));
    ChannelConfig {
        payer,
        payer_authorizer,
        receiver,
        receiver_authorizer,
        token,
        withdraw_delay,
        salt,
    }
}

fn units(count: u64) -> U256 {
    U256::from(count)
}

fn state(balance: u64, claimed: u64) -> ChannelState {
    ChannelState {
        balance: units(balance),
        total_claimed: units(claimed),
        ..ChannelState::default()
    }
}

fn row(salt: u8, total: u64) -> ClaimRow {
    let voucher = ClaimedVoucher { channel: config(salt), max_claimable_amount: units(total) };
    ClaimRow { voucher, signature: Bytes::new(), total_claimed: units(total) }
}

/// A refusal's code, less the scheme's prefix.
fn verdict<T>(result: Result<T, ServiceError>) -> Result<T, String> {
    let code = |error: ServiceError| error.words("eip155:1", "").0;
    result.map_err(|error| code(error).replace(crate::wire::channel::CODE_PREFIX, ""))
}

fn refused<T>(code: &str) -> Result<T, String> {
    Err(code.into())
}

#[test]
fn a_channel_must_be_the_one_offered() {
    let judge = |change: fn(&mut ChannelConfig), delay: Value, chain_id| {
        let (offered, mut config) = (config(0), config(0));
        change(&mut config);
        let asked = json!({
            "scheme": BATCH_SETTLEMENT, "network": "eip155:1", "amount": "1",
            "asset": offered.token, "payTo": offered.receiver,
            "extra": {"receiverAuthorizer": offered.receiver_authorizer, "withdrawDelay": delay},
        });
        let voucher = SignedVoucher {
            channel_id: config.id(chain_id),
            max_claimable_amount: units(1),
            signature: Bytes::new(),
        };
        verdict(match_offer(&config, &voucher, &Asked::deserialize(asked).unwrap(), 1))
    };
    for delay in [json!(900), json!("900"), Value::Null] {
        assert_eq!(judge(|_| (), delay, 1), Ok(()));
    }
    let changed = |change| judge(change, json!(900), 1);
    assert_eq!(judge(|_| (), json!(900), 2), refused("channel_id_mismatch"));
    assert_eq!(changed(|it| it.receiver = it.payer), refused("receiver_mismatch"));
    assert_eq!(changed(|it| it.token = it.payer), refused("token_mismatch"));
    assert_eq!(
        changed(|it| it.receiver_authorizer = it.payer),
        refused("receiver_authorizer_mismatch")
    );
    assert_eq!(changed(|it| it.withdraw_delay = 901), refused("withdraw_delay_mismatch"));
    assert_eq!(
        judge(|it| it.withdraw_delay = 899, Value::Null, 1),
        refused("withdraw_delay_out_of_range")
    );
}

#[test]
fn a_voucher_must_be_covered_and_bring_the_price() {
    let judge = |state, deposit, max, price: Option<u64>| {
        verdict(check_cover(&state, units(deposit), units(max), price.map(units)))
    };
    assert_eq!(judge(state(0, 0), 0, 10, Some(10)), refused("channel_not_found"));
    assert_eq!(judge(state(0, 0), 10, 10, Some(10)), Ok(()));
    assert_eq!(judge(state(50, 40), 0, 50, Some(10)), Ok(()));
    assert_eq!(judge(state(50, 40), 0, 51, Some(10)), refused("cumulative_exceeds_balance"));
    assert_eq!(judge(state(50, 40), 0, 49, Some(10)), refused("cumulative_below_claimed"));
    assert_eq!(judge(state(50, 40), 0, 40, Some(0)), refused("cumulative_below_claimed"));
    assert_eq!(judge(state(50, 40), 0, 40, None), Ok(()));
    assert_eq!(judge(state(50, 40), 0, 39, None), refused("cumulative_below_claimed"));
}

#[test]
fn a_claim_is_sent_for_what_it_gains() {
    let judge =
        |rows: &[ClaimRow], state, least| verdict(is_claim_needed(rows, &[state; 2], units(least)));
    let open = state(100, 40);
    assert_eq!(judge(&[row(0, 40), row(1, 10)], open, 0), Ok(false));
    assert_eq!(judge(&[row(0, 40), row(1, 41)], open, 0), Ok(true));
    assert_eq!(judge(&[row(0, 45), row(1, 45)], open, 10), Ok(true));
    assert_eq!(judge(&[row(0, 45), row(0, 45)], open, 10), refused("amount_too_low"));
    let leaving = ChannelState { withdraw_requested_at: 1, ..open };
    assert_eq!(judge(&[row(0, 41)], leaving, 10), Ok(true));
    assert_eq!(judge(&[row(0, 40)], leaving, 10), Ok(false));
}

#[test]
fn a_payout_or_a_refund_must_move_enough() {
    let payout = |owed, least| verdict(check_payout(units(owed), units(least)));
    assert_eq!(payout(0, 0), refused("nothing_to_settle"));
    assert_eq!(payout(9, 10), refused("amount_too_low"));
    assert_eq!(payout(10, 10), Ok(()));

    let refund = |state, claims: &[ClaimRow], amount| {
        verdict(check_refund(&state, claims, units(amount), units(10)))
    };
    assert_eq!(refund(state(50, 50), &[], 10), refused("refund_no_balance"));
    assert_eq!(refund(state(50, 0), &[row(0, 50)], 10), refused("refund_no_balance"));
    assert_eq!(refund(state(50, 0), &[], 9), refused("amount_too_low"));
    assert_eq!(refund(state(50, 0), &[row(0, 47)], 3), Ok(()));
    assert_eq!(refund(state(50, 0), &[], 10), Ok(()));
}

#[test]
fn a_quota_is_renewed_each_hour() {
    let (quota, mut record) = (Quota::Deposits(Address::ZERO), QuotaRecord::default());
    assert_eq!((0..100).filter(|_| quota.take(&mut record, 1)).count(), 64);
    assert!(!quota.take(&mut record, HOUR));
    assert!(quota.take(&mut record, HOUR + 1));
}

#[test]
fn a_stranger_cannot_use_up_a_payers_refunds() {
    let ours = config(0);
    let forged = ChannelConfig { receiver_authorizer: Address::repeat_byte(9), ..config(0) };
    assert_eq!(Quota::of_refund(&ours, true), Quota::of_refund(&config(1), true));
    assert_ne!(Quota::of_refund(&ours, true), Quota::of_refund(&forged, true));
    assert_eq!(Quota::of_deposit(&ours, true), []);
    for quotas in [Quota::of_deposit(&ours, false), Quota::of_refund(&ours, false)] {
        assert!(quotas.contains(&Quota::Transfers(ours.receiver)));
    }
}

#[test]
fn on_a_mainnet_only_a_known_seller_has_us_sign() {
    let signs = |chain: &str, caller| {
        let options =
            json!({"chain": chain, "relayer": B256::repeat_byte(7), "payTo": config(0).receiver});
        let service =
            FacilitatorService::new(Options::parse(&options.to_string()).unwrap(), false).unwrap();
        service.channels[0].authorizer(caller).is_some()
    };
    assert!(signs("base", Caller::Seller) && signs("base-sepolia", Caller::Anyone));
    assert!(!signs("base", Caller::Anyone));
}
