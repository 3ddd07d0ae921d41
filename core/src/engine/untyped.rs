//! Serves the services that do not declare their operations with `operations!`.

use super::{Operation, Returned, Serve, parse_input};
use crate::error::Error;
use crate::host::Host;
use crate::prelude::*;

pub(super) type Outcome = Result<String, Error>;

pub(super) trait Operations: Send + Sync {
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn run(&self, host: &dyn Host, name: &str, input: &str)
    -> impl Future<Output = Outcome> + Send;
}

impl Operation for (String, String) {
    fn parse(name: &str, input: &str) -> Result<Self, Error> {
        Ok((name.into(), input.into()))
    }
}

impl<T: Operations> Serve for T {
    type Operation = (String, String);

    fn warnings(&self) -> Vec<String> {
        Operations::warnings(self)
    }

    async fn serve(&self, host: &dyn Host, given: Self::Operation) -> Result<Returned, Error> {
        parse_input(&self.run(host, &given.0, &given.1).await?).map(Returned)
    }
}
