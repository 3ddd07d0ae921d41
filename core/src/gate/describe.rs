//! What a gate tells the world about a resource.

use super::discovery::BAZAAR;
use super::{Gate, Item};
use crate::codes::Problem;
use crate::host::Host;
use crate::json::{Object, RawObject, to_raw};
use crate::prelude::*;

impl Gate {
    /// The offers without a ticket, so the answer can be cached and published. An offer whose price
    /// is a function has no `amount`. One that cannot be made now is left out, unless none can.
    pub async fn describe(&self, host: &dyn Host, url: &str) -> Result<RawObject, Problem> {
        let item = Item { url, ..Item::default() };
        let (mut accepts, mut problem) = (Vec::new(), None);
        for (offer, tag) in self.offers.iter().zip(self.price_tags(None)) {
            match tag.amount {
                None => accepts.push(to_raw(&tag.describe())),
                Some(_) => match self.terms(host, offer, &item).await {
                    Ok(terms) => accepts.push(to_raw(&terms)),
                    Err(found) => problem = Some(found),
                },
            }
        }
        if let Some(problem) = problem.filter(|_| accepts.is_empty()) {
            return Err(problem);
        }
        let resource = RawObject::parse(to_raw(&self.resource(&item)).get());
        let mut description = resource.unwrap_or_default().with("accepts", &accepts);
        let extensions = self.extensions_for(&item);
        if !extensions.is_empty() {
            description.set("extensions", &extensions);
        }
        Ok(description)
    }

    pub fn extensions_for(&self, item: &Item) -> Object {
        let mut extensions = self.extensions.clone();
        let discovery = item.discovery.unwrap_or(&self.discovery);
        if let Some(bazaar) = discovery.as_ref().and_then(|it| it.extension(item.endpoint)) {
            extensions.insert(BAZAAR.into(), bazaar);
        }
        extensions
    }
}
