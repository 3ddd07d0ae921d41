def test_pytest_drives_the_official_channel_buyer_and_seller(rig, request):
    channels, wallet, since = rig.channels, rig.new_buyer(units=10_000), rig.block_number()
    seller = channels.seller(channels.authorizing_facilitator_url(), authorizer=False)
    buyer = channels.buyer(wallet, deposit=5000)
    url = f"{seller.url}/paid"
    assert [buyer.fetch(url)["body"] for _ in range(2)] == ["goods", "goods"]
    seller.claim_and_settle()
    assert buyer.refund(url, 500)["amount"] == "500"

    [config] = channels.opened(payer=wallet.address)
    channels.start_withdrawal(config)
    assert channels.state(buyer.config())["withdrawing"] == 2500
    request.addfinalizer(rig.reset_time)
    rig.pass_time(config["withdrawDelay"] + 1)
    channels.finalize_withdrawal(config)
    assert [rig.balance_of(seller.pay_to), rig.balance_of(wallet.address)] == [2000, 8000]
    assert len(channels.transactions(since)) == 6
