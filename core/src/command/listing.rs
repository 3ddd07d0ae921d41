//! `farebox sales` and `farebox sales totals`.

use super::{Ending, csv, print, sales_table, words};
use crate::books::{self, Sale, SalesPage, SalesQuery, TotalsQuery};
use crate::common::*;
use crate::rail::store_has_channels;

/// How many sales an export holds at a time. Their text stays below the size at which V8 sets a
/// string apart, and frees it late.
const BATCH: usize = 128;

/// What to print, and how.
#[apply(from_binding!)]
pub struct Listing {
    /// A `SalesQuery` or a `TotalsQuery`, as it was typed.
    query: Value,
    json: bool,
    csv: bool,
    /// The terminal's columns. Null if the output goes elsewhere.
    width: Option<u16>,
}

#[derive(Clone, Copy)]
enum Format {
    Table { width: usize },
    Export(Export),
}

#[derive(Clone, Copy)]
enum Export {
    Json,
    Csv { has_channels: bool },
}

impl Listing {
    async fn format(&self, host: &dyn Host) -> Result<Format, Error> {
        let width = self.width.filter(|it| *it > 0).map_or(usize::MAX, usize::from);
        match (self.json, self.csv) {
            (true, true) => Err(Error::argument("Give --json or --csv, and not both.")),
            (true, false) => Ok(Format::Export(Export::Json)),
            (false, true) => {
                // The header is written before the sales are read.
                let has_channels =
                    store_has_channels(host).await.map_err(|it| books::store_error(host, it))?;
                Ok(Format::Export(Export::Csv { has_channels }))
            }
            (false, false) => Ok(Format::Table { width }),
        }
    }

    /// It names the store, since the wrong one looks just like one without sales.
    fn nothing(&self, what: &str, store: &str) -> String {
        let is_given = |(name, value): (&String, &Value)| {
            !value.is_null() && !matches!(name.as_str(), "by" | "limit")
        };
        let is_filtered = self.query.as_object().is_some_and(|it| it.iter().any(is_given));
        let fit = if is_filtered { " that fit" } else { "" };
        let may_lack_prefix = !is_filtered && store.starts_with("Redis");
        let hint = if may_lack_prefix {
            " If your store has a prefix, give all of it as --prefix."
        } else {
            ""
        };
        format!("No {what}{fit} in {}.{hint}\n", words::visible(store))
    }
}

impl Export {
    fn head(self) -> String {
        match self {
            Self::Json => "{\"sales\":[".into(),
            Self::Csv { has_channels } => csv::sales_header(has_channels),
        }
    }

    fn rows(self, sales: &[Sale], earlier: usize) -> String {
        match self {
            Self::Json => json_items(sales, earlier),
            Self::Csv { has_channels } => {
                sales.iter().map(|it| csv::sale(it, has_channels)).collect()
            }
        }
    }

    fn tail(self, cursor: Option<&str>) -> String {
        match self {
            Self::Json => format!("\n],\"cursor\":{}}}\n", to_json(&cursor)),
            Self::Csv { .. } => String::new(),
        }
    }
}

pub async fn sales(host: &dyn Host, listing: Listing, store: &str) -> Result<Ending, Error> {
    let (format, query) =
        (listing.format(host).await?, books::read_argument::<SalesQuery>(&listing.query)?);
    if let (Format::Export(export), None) = (format, query.limit) {
        return export_all(host, &query, export).await.map(|()| Ending::default());
    }
    let SalesPage { sales, cursor } = books::sales(host, &query).await?;
    let text = match format {
        Format::Export(it) => [it.head(), it.rows(&sales, 0), it.tail(cursor.as_deref())].concat(),
        Format::Table { .. } if sales.is_empty() => listing.nothing("sales", store),
        Format::Table { width } => sales_table::sales(&sales, width),
    };
    let is_read = print(host, &text).await?;
    let more = cursor.filter(|_| is_read && !listing.json);
    Ok(Ending { note: more.map(|it| format!("For older sales, add --cursor {it}")), status: 0 })
}

/// The next sales are read only when the last have been taken, so a slow reader costs no memory.
async fn export_all(host: &dyn Host, query: &SalesQuery, export: Export) -> Result<(), Error> {
    let mut scan = books::scan_from_cursor(host, query)?;
    // The head waits for the first sales, so that a store that is down leaves no empty export.
    let (mut head, mut count) = (export.head(), 0);
    while let Some(sales) =
        scan.next(host, BATCH).await.map_err(|it| books::store_error(host, it))?
    {
        if !print(host, &[head, export.rows(&sales, count)].concat()).await? {
            return Ok(());
        }
        (head, count) = (String::new(), count + sales.len());
    }
    print(host, &[head, export.tail(None)].concat()).await.map(drop)
}

pub async fn totals(host: &dyn Host, listing: Listing, store: &str) -> Result<Ending, Error> {
    let (format, query) =
        (listing.format(host).await?, books::read_argument::<TotalsQuery>(&listing.query)?);
    let totals = books::totals(host, &query).await?;
    let text = match format {
        Format::Export(Export::Json) => format!("[{}\n]\n", json_items(&totals, 0)),
        Format::Export(Export::Csv { has_channels }) => {
            csv::totals(&totals, query.by, has_channels)
        }
        Format::Table { .. } if totals.is_empty() => listing.nothing("paid sales", store),
        Format::Table { width } => sales_table::totals(&totals, query.by, width),
    };
    print(host, &text).await.map(|_| Ending::default())
}

/// Items of a list, each on its own line. Hidden characters are escaped, so that the values stay
/// exact and a terminal can show them.
fn json_items(items: &[impl Serialize], earlier: usize) -> String {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        text += if earlier + index == 0 { "\n" } else { ",\n" };
        for c in to_json(item).chars() {
            if words::is_hidden(c) {
                text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")));
            } else {
                text.push(c);
            }
        }
    }
    text
}
