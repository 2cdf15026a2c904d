//! How many objects to ask for in each page of a list.

pub const FIRST_PAGE_ITEMS: usize = 200;
/// Later pages are sized in bytes, since objects differ in size a hundredfold.
const USUAL_PAGE_BYTES: usize = 512 << 10;
const LARGEST_PAGE_BYTES: usize = 4 << 20;
const FEWEST_ITEMS: usize = 50;
/// The API server walks the whole rest of a list for each page, so pages of one size would take
/// quadratic time.
const MOST_PAGES: usize = 25;

#[derive(Default)]
pub struct Paging {
    listed: usize,
}

impl Paging {
    /// After a page of `items` in `bytes`. The server does not count what remains where there is a
    /// selector.
    pub fn next_limit(&mut self, items: usize, bytes: usize, remaining: Option<usize>) -> usize {
        self.listed += items;
        let items_in =
            |page_bytes: usize| (page_bytes.saturating_mul(items) / bytes.max(1)).max(FEWEST_ITEMS);
        let share = self.listed.saturating_add(remaining.unwrap_or(0)) / MOST_PAGES;
        share.clamp(items_in(USUAL_PAGE_BYTES), items_in(LARGEST_PAGE_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_grow_with_the_list_up_to_a_size() {
        let after_first = |remaining| Paging::default().next_limit(200, 200 << 10, remaining);
        let limits = [None, Some(9_800), Some(49_800), Some(usize::MAX)].map(after_first);
        assert_eq!(limits, [512, 512, 2000, 4096]);
        assert_eq!(
            Paging::default().next_limit(0, 100, Some(1_000_000)),
            FEWEST_ITEMS
        );
    }
}
