//! Old names, until their users have moved.
#![allow(missing_docs)]

use crate::ownership::{Mark, Owner, Ownership};
use crate::placement::{Selection, ZoneSelector};
use crate::{DesiredRecords, ExternalDnsRules, Mirror, Name, NativeRules, Rules, SetKey, ZoneView};

pub mod route {
    #[deprecated = "use placement::Placement"]
    pub type Placement = crate::placement::Placement;
    #[deprecated = "use placement::ZoneSelector"]
    pub type Router = crate::placement::ZoneSelector;
    #[deprecated = "use placement::Selection"]
    pub type Route<'a> = crate::placement::Selection<'a>;
}

#[deprecated = "use decode_text"]
pub fn to_utf8(bytes: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    crate::decode_text(bytes).map_or(vec![0xff], |text| text.into_owned().into_bytes()).into()
}

impl ZoneSelector {
    #[deprecated = "use select"]
    pub fn route(&self, desired: &DesiredRecords, name: &Name) -> Selection<'_> {
        self.select(desired, name)
    }
}

impl Ownership {
    #[deprecated = "use owner"]
    pub fn title(&self, key: &SetKey) -> Owner {
        self.owner(key)
    }
}

impl Mirror {
    #[deprecated = "use inline_marks_on"]
    pub fn stamps_on(&self, name: &Name) -> impl Iterator<Item = Mark> {
        self.inline_marks_on(name)
    }
}

impl ZoneView<'_> {
    #[deprecated = "use has_inline_owners"]
    pub fn has_stamps(&self) -> bool {
        self.has_inline_owners()
    }
}

impl Rules {
    #[deprecated = "ask a named question of Rules"]
    pub fn native(&self) -> Option<&NativeRules> {
        if let Self::Native(rules) = self { Some(rules) } else { None }
    }

    #[deprecated = "ask a named question of Rules"]
    pub fn external_dns(&self) -> Option<&ExternalDnsRules> {
        if let Self::ExternalDns(rules) = self { Some(rules) } else { None }
    }
}
