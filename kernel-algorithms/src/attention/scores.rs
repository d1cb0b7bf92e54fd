//! From dot products to scores: the user's closure, and the mask.

use super::problem::Params;
use kernel_runtime::SharedParams;
use kernel_runtime::tile::Fragment;

/// Where a score is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Position {
    /// The index in the batch.
    pub sequence: usize,
    /// The query's head.
    pub head: usize,
    /// The query's index among the queries.
    pub query: usize,
    /// The key's index among the keys.
    pub key: usize,
    /// How many tokens the key comes before the query, if the queries are the sequence's last tokens.
    /// It is 0 for the query's own key, and negative for those that causality hides.
    pub distance: i32,
}

/// What becomes of each scaled score.
pub(super) trait Modify<X: SharedParams>: Copy + Send + 'static {
    const IS_IDENTITY: bool;

    fn apply(&self, score: f32, position: Position, extra: &X::InKernel<'_>) -> f32;
}

#[derive(Clone, Copy)]
pub(super) struct Unchanged;

impl Modify<()> for Unchanged {
    const IS_IDENTITY: bool = true;

    #[inline(always)]
    fn apply(&self, score: f32, _: Position, (): &()) -> f32 {
        score
    }
}

#[derive(Clone, Copy)]
pub(super) struct Closure<F>(pub F);

impl<X: SharedParams, F> Modify<X> for Closure<F>
where
    F: Fn(f32, Position, X::InKernel<'_>) -> f32 + Copy + Send + 'static,
{
    const IS_IDENTITY: bool = false;

    #[inline(always)]
    fn apply(&self, score: f32, position: Position, extra: &X::InKernel<'_>) -> f32 {
        self.0(score, position, X::copy(extra))
    }
}

/// The queries that a warp's 16 rows stand for.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub sequence: u32,
    /// Those of the first row.
    pub head: u32,
    pub query: u32,
    /// Whether the rows are consecutive heads of one query, and not consecutive queries of one head.
    pub are_heads: bool,
}

impl<M> Params<M> {
    /// The scores of `rows` for the keys from `left` on, with -∞ for those that are hidden. The
    /// sequence has `keys` keys, which must be at least one.
    #[inline(always)]
    pub fn scores<X: SharedParams, const COLUMNS: usize>(
        &self,
        products: Fragment<f32, COLUMNS>,
        rows: Rows,
        [left, keys]: [u32; 2],
        extra: &X::InKernel<'_>,
    ) -> Fragment<f32, COLUMNS>
    where
        M: Modify<X>,
    {
        let (last_query, last_key) = (self.queries.wrapping_sub(1), keys.wrapping_sub(1));
        let query = |row: usize| {
            rows.query.wrapping_add(if rows.are_heads { 0 } else { row as u32 }).min(last_query)
        };
        let mut scores = products;
        if !M::IS_IDENTITY {
            scores = products.map_indexed(
                #[inline(always)]
                |product, row, column| {
                    let head = if rows.are_heads {
                        rows.head.wrapping_add(row as u32).min(self.heads.wrapping_sub(1))
                    } else {
                        rows.head
                    };
                    let (query, key) = (query(row), left.wrapping_add(column as u32).min(last_key));
                    let position = Position {
                        sequence: rows.sequence as usize,
                        head: head as usize,
                        query: query as usize,
                        key: key as usize,
                        distance: query
                            .wrapping_add(keys.wrapping_sub(self.queries))
                            .wrapping_sub(key) as i32,
                    };
                    self.modify.apply(product * self.scale, position, extra)
                },
            );
        }
        let visible =
            |row: usize| self.visible_keys(query(row).wrapping_add(1), keys).saturating_sub(left);
        // The first row sees the fewest keys.
        if visible(0) < COLUMNS as u32 {
            scores = scores.map_indexed(
                #[inline(always)]
                |score, row, column| {
                    // The lane's share of the column goes to the other side, which leaves a constant here.
                    let is_visible = ((column & !6) as i32)
                        < visible(row).wrapping_sub((column & 6) as u32) as i32;
                    if is_visible { score } else { f32::NEG_INFINITY }
                },
            );
        }
        scores
    }
}
