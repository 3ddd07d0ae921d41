//! Bounds the fees that one payer's failed transactions can cost our fee payer.
//!
//! A wallet's guard can be set to pass the simulation and to trip in the block.

use super::Sponsor;
use crate::chain::svm::sponsored::Sponsored;
use crate::common::*;
use crate::settle::relayer::WASTE_COUNTS_FOR;

/// The fees of a payer's failed transactions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct WastedFeesRecord {
    lamports: u64,
    until: Millis,
    /// The message that was counted last, so that a repeated write does not count it twice.
    last: B256,
}

store::record!(WastedFeesRecord, fixture = sponsor_waste);

impl Sponsor {
    pub(super) async fn check_waste(
        &self,
        host: &dyn Host,
        payment: &Sponsored,
    ) -> Result<(), PaymentError> {
        let found = store::read::<WastedFeesRecord>(host, &self.waste_key(payment)).await;
        let waste = found.reported(host)?.unwrap_or_default();
        match waste.until > host.now() && waste.lamports >= self.max_lamports_per_payer {
            true => Err(Reason::TooManyReverts.into()),
            false => Ok(()),
        }
    }

    /// Counts a failed transaction against its payer. If the store fails, it goes uncounted.
    pub(super) async fn note_waste(&self, host: &dyn Host, payment: &Sponsored, message: B256) {
        let Sponsored { payer, fee, .. } = *payment;
        let text =
            format!("A transaction for {payer} failed, and cost the relayer {fee} lamports.");
        host.report(Report::new("gas_wasted", text));
        let (key, now) = (self.waste_key(payment), host.now());
        let count = |waste: &mut WastedFeesRecord| {
            if waste.until <= now {
                *waste = WastedFeesRecord { until: now + WASTE_COUNTS_FOR, ..Default::default() };
            }
            if waste.last != message {
                (waste.lamports, waste.last) = (waste.lamports.saturating_add(fee), message);
            }
        };
        let update = Update::idempotent(host, &key);
        let update = update.keep_until(|waste: &WastedFeesRecord| Some(waste.until));
        if let Err(error) = update.change(count).await {
            store_problem(host, error);
        }
    }

    fn waste_key(&self, payment: &Sponsored) -> String {
        format!("farebox:sponsor:{}:{}:waste:{}", self.network, self.address(), payment.payer)
    }
}
