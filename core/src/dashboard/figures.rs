//! The sums that the overview shows.

use crate::books::{self, Filter, Grouping, Sale, SaleState, Scan, Tally, Total};
use crate::command::words;
use crate::common::*;

const BATCH: usize = 1_024;

/// The sales of a period, added up in every way at one reading.
pub struct Revenue {
    /// Real money comes first, and then the token with the most sales.
    pub tokens: Vec<Total>,
    pub days: Vec<Total>,
    pub tools: Vec<Total>,
    pub payers: Vec<Total>,
}

/// The sales of any age that are in one unfinished state.
pub struct Unfinished {
    pub state: SaleState,
    pub count: u64,
    /// For each network and asset, one of its sales and the sum at stake.
    pub sums: BTreeMap<(String, String), (Sale, U256)>,
}

impl Revenue {
    pub async fn since(host: &dyn Host, since: Millis) -> Result<Self, Error> {
        let groupings = [None, Some(Grouping::Day), Some(Grouping::Tool), Some(Grouping::Payer)];
        let mut tallies = groupings.map(Tally::new);
        let add = |sale: Sale| tallies.iter_mut().for_each(|tally| tally.add(&sale));
        each_sale(host, Filter { since, ..Filter::default() }, add).await?;
        let [mut tokens, days, tools, payers] = tallies.map(Tally::finish);
        tokens.sort_by_key(|it| (words::is_testnet(&it.network), u64::MAX - it.count));
        Ok(Self { tokens, days, tools, payers })
    }
}

impl Unfinished {
    pub async fn read(host: &dyn Host, state: SaleState) -> Result<Self, Error> {
        let (mut count, mut sums) = (0, BTreeMap::new());
        let add = |sale: Sale| {
            let at_stake = if state == SaleState::Pending { sale.amount } else { sale.owed() };
            let token = (sale.network.clone(), sale.asset.clone());
            let (_, sum) = sums.entry(token).or_insert((sale, U256::ZERO));
            *sum = at_stake.saturating_add(*sum);
            count += 1;
        };
        each_sale(host, Filter { state: Some(state), ..Filter::default() }, add).await?;
        Ok(Self { state, count, sums })
    }
}

async fn each_sale(
    host: &dyn Host,
    filter: Filter,
    mut add: impl FnMut(Sale),
) -> Result<(), Error> {
    let mut scan = Scan::new(filter);
    while let Some(sales) =
        scan.next(host, BATCH).await.map_err(|it| books::store_error(host, it))?
    {
        sales.into_iter().for_each(&mut add);
    }
    Ok(())
}
