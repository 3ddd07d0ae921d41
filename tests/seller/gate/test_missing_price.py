from functools import partial

import pytest

import farebox
from farebox import asgi, fastapi, flask, wsgi
from rig.shop import Seller

SELLERS = {
    "paid": farebox.paid,
    "price_meta": farebox.price_meta,
    "tool": partial(farebox.create_mcp_payment_tool, fulfill=print),
    "agent": farebox.create_a2a_payment_handler,
    "asgi": partial(asgi.PaymentMiddleware, print),
    "wsgi": partial(wsgi.PaymentMiddleware, print),
    "fastapi": fastapi.paid_route,
    "flask": flask.require_payment,
}


@pytest.mark.parametrize("name", SELLERS)
def test_a_price_that_a_table_did_not_hold_is_refused(name):
    create = partial(SELLERS[name], gate=Seller().gate)
    assert create()
    with pytest.raises(farebox.ConfigError, match="`price`"):
        create(price=None)
