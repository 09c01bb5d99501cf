//! Gives a job the dashboard that its settings ask for.

use super::placement::Placement;
use super::{Plan, Running};
use crate::dashboard::Dashboard;
use crate::error::Result;
use std::net::SocketAddr;

pub(super) fn start(plan: &Plan, placement: &Placement) -> Result<Option<Dashboard>> {
    let Some(address) = &plan.settings.dashboard else { return Ok(None) };
    let spawn = |work| placement.background.spawn("swiftrill-http", work);
    Dashboard::start(address, plan.hub.metrics.clone(), spawn).map(Some)
}

impl Running {
    /// Where its [dashboard](crate::Config::dashboard) listens, if it has one.
    pub fn dashboard_address(&self) -> Option<SocketAddr> {
        self.dashboard_address
    }
}
