"""Let an MCP tool charge for itself over x402. One payment buys one run and one result."""

from . import _native
from ._prices import PriceContext
from .a2a import A2AFulfillContext, A2APaymentHandler, create_a2a_payment_handler
from .books import Books, SalesQuery, TotalsQuery, open_books
from .codec import (
    HEADER_REQUIRED,
    HEADER_RESPONSE,
    HEADER_RESPONSE_V1,
    HEADER_SIGNATURE,
    HEADER_SIGNATURE_V1,
    MCP_PAYMENT_META_KEY,
    MCP_PAYMENT_RESPONSE_META_KEY,
    build_mcp_payment_meta,
    decode_base64_json,
    from_mcp_payment,
    from_mcp_payment_required,
    from_mcp_payment_response,
    is_mcp_payment_required,
    to_mcp_payment_required,
    to_mcp_payment_response,
    verify_authorization,
)
from .conformance import StoreCheck, check_store, check_store_sync
from .decorator import PaidOptions, get_payment, paid, price_meta
from .errors import ConfigError, FareboxError, PaymentDeclinedError, PaymentError, SettlementError
from .facilitator import Facilitator, FacilitatorOptions, create_facilitator
from .gate import (
    Challenge,
    ChannelOptions,
    ErrorInfo,
    GateOptions,
    PassOptions,
    PaymentGate,
    PriceOptions,
    RefundArguments,
    Verdict,
    create_payment_gate,
)
from .mcp import FulfillContext, McpPaymentTool, McpToolResult, PaidRun, create_mcp_payment_tool
from .payer import (
    McpPayer,
    Payer,
    PayerChannels,
    PayerOptions,
    PaymentPolicy,
    create_mcp_payer,
    create_payer,
    receipt_of,
)
from .payment_driver import PaymentDriver
from .self_test import SelfTest
from .store import MemoryStore, Store, Stored, memory_store

__version__ = _native.VERSION

__all__ = [
    "HEADER_REQUIRED",
    "HEADER_RESPONSE",
    "HEADER_RESPONSE_V1",
    "HEADER_SIGNATURE",
    "HEADER_SIGNATURE_V1",
    "MCP_PAYMENT_META_KEY",
    "MCP_PAYMENT_RESPONSE_META_KEY",
    "A2AFulfillContext",
    "A2APaymentHandler",
    "Books",
    "Challenge",
    "ChannelOptions",
    "ConfigError",
    "ErrorInfo",
    "Facilitator",
    "FacilitatorOptions",
    "FareboxError",
    "FulfillContext",
    "GateOptions",
    "McpPayer",
    "McpPaymentTool",
    "McpToolResult",
    "MemoryStore",
    "PaidOptions",
    "PaidRun",
    "PassOptions",
    "Payer",
    "PayerChannels",
    "PayerOptions",
    "PaymentDeclinedError",
    "PaymentDriver",
    "PaymentError",
    "PaymentGate",
    "PaymentPolicy",
    "PriceContext",
    "PriceOptions",
    "RefundArguments",
    "SalesQuery",
    "SelfTest",
    "SettlementError",
    "Store",
    "StoreCheck",
    "Stored",
    "TotalsQuery",
    "Verdict",
    "build_mcp_payment_meta",
    "check_store",
    "check_store_sync",
    "create_a2a_payment_handler",
    "create_facilitator",
    "create_mcp_payer",
    "create_mcp_payment_tool",
    "create_payer",
    "create_payment_gate",
    "decode_base64_json",
    "from_mcp_payment",
    "from_mcp_payment_required",
    "from_mcp_payment_response",
    "get_payment",
    "is_mcp_payment_required",
    "memory_store",
    "open_books",
    "paid",
    "price_meta",
    "receipt_of",
    "to_mcp_payment_required",
    "to_mcp_payment_response",
    "verify_authorization",
]
