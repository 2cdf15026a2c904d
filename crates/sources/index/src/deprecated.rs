//! Old names, until their users have moved.

#[deprecated = "use ListError"]
pub type Trouble = crate::ListError;
#[deprecated = "use TunnelRoute"]
pub type Way = crate::TunnelRoute;

impl crate::Index {
    #[deprecated = "use desired_records"]
    pub fn requests(&self) -> impl Iterator<Item = &std::sync::Arc<zonewright_core::DesiredRecords>> {
        self.desired_records()
    }
}
