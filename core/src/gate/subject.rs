//! What a rail, and so a facilitator, is told about the thing that a payment buys.

use super::discovery::BAZAAR;
use super::flow::Visit;
use crate::json::{RawObject, to_raw};
use crate::prelude::*;
use crate::rail::Sale;
use crate::terms::Resource;
use crate::wire::{Payment, PaymentRequirements};
use serde_json::value::RawValue;

pub(super) struct Subject<'a> {
    payment: &'a Payment,
    resource: Resource,
    extensions: Option<Box<RawValue>>,
}

impl Subject<'_> {
    pub fn sale<'a>(&'a self, terms: &'a PaymentRequirements) -> Sale<'a> {
        let Self { payment, resource, extensions } = self;
        Sale { payment, terms, resource, extensions: extensions.as_deref() }
    }
}

impl Visit<'_> {
    /// A catalogue takes the `bazaar` entry for the seller's word, so it is ours or there is none.
    /// The other extensions go as the buyer sent them, since some carry the buyer's own data.
    pub(super) fn subject(&self) -> Subject<'_> {
        let (item, payment) = (&self.order.item, self.payment);
        let echoed = payment.extensions.as_ref().and_then(|raw| RawObject::parse(raw.get()));
        let mut extensions = echoed.unwrap_or_default().without(BAZAAR);
        // An entry is filed under the resource's URL.
        if !item.url.is_empty()
            && let Some(entry) = self.gate.extensions_for(item).get(BAZAAR)
        {
            extensions.set(BAZAAR, entry);
        }
        Subject {
            payment,
            resource: self.gate.resource(item),
            extensions: (!extensions.is_empty()).then(|| to_raw(&extensions)),
        }
    }
}
