//! Runs that need no payment: a call whose price is zero, and a call on a pass.

use super::{Answer, Gate, Job, Order, PassUse, Run, RunContext};
use crate::common::*;

impl Gate {
    /// `None` unless the order is free. It leaves no record.
    pub(super) async fn serve_if_free(&self, host: &dyn Host, order: &Order<'_>) -> Option<Answer> {
        let job = order.job?;
        for offer in self.offers_for(order.item) {
            let price = offer.price_of(order.item).decimal(host, order.item).await.ok()?;
            offer.route().units_or_zero(&price).ok().filter(U256::is_zero)?;
        }
        Some(Answer::uncharged(self.run_uncharged(host, job, None).await, None))
    }

    /// `pass` is the holder's address, and the pass.
    pub(super) async fn run_uncharged(
        &self,
        host: &dyn Host,
        job: Job<'_>,
        pass: Option<(String, PassUse)>,
    ) -> Run {
        let (payer, pass) = pass.unzip();
        let context = RunContext {
            receipt: None,
            idempotency_key: B256::from(host.random()).to_string(),
            attempt: 1,
            free: pass.is_none(),
            payer,
            pass,
            max_amount: self.can_meter().then(|| "0".into()),
            deadline: None,
            expects_charge: false,
        };
        job.tool.run(host, context).await
    }
}

impl Answer {
    pub(super) fn uncharged(run: Run, pass: Option<PassUse>) -> Self {
        match run {
            Run::Done(output) => Self::Uncharged { output: output.text, pass },
            Run::Failed(Some(output)) | Run::Asked(output) | Run::Moved { output, .. } => {
                Self::Uncharged { output, pass: None }
            }
            Run::Failed(None) => Self::Problem(ProblemKind::UnchargedRunFailed.into()),
        }
    }
}
