//! Ordered sets with prefix sums: treaps, whose nodes share one slab.
//!
//! A list would not do. A priority, or a waiter who books again, enters in the middle of a line,
//! and each must learn how many tokens are ahead of it there.

use core::ops::{Add, Sub};

use super::slab::{Id, Slab};
use crate::raw::Level;

/// What the nodes of a subtree add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sum {
    pub(super) tokens: Level,
    pub(super) nodes: u32,
    /// The nodes that leave strictly in turn.
    pub(super) strict: u32,
}

/// What a node carries.
pub(super) trait Value {
    /// Whether it leaves strictly in turn.
    fn is_strict(&self) -> bool {
        false
    }
}

/// Its key, tokens and strictness must not change while it is in a tree. What a descent reads comes
/// last, beside the value's flags, in which the slab marks a free entry.
#[repr(C)]
pub(super) struct Node<T> {
    pub(super) tokens: Level,
    pub(super) value: T,
    pub(super) key: u64,
    children: [Tree; 2],
    sum: Sum,
}

/// The root of a tree. Nodes are in order of their keys, and equal keys in order of their ids.
pub(super) type Tree = Option<Id>;
pub(super) type Forest<T> = Slab<Node<T>>;

impl<T: Value> Node<T> {
    pub(super) fn new(key: u64, tokens: Level, value: T) -> Self {
        Self { key, tokens, value, sum: Sum::default(), children: [None; 2] }
    }

    fn own(&self) -> Sum {
        Sum { tokens: self.tokens, nodes: 1, strict: self.value.is_strict().into() }
    }
}

impl<T: Value> Forest<T> {
    pub(super) fn total(&self, tree: Tree) -> Sum {
        tree.map_or(Sum::default(), |root| self[root].sum)
    }

    /// The sum of the nodes with keys below `key`.
    #[inline]
    pub(super) fn below(&self, tree: Tree, key: u64) -> Sum {
        self.below_until(tree, key, u32::MAX)
    }

    /// The same, but it may stop once it has counted `enough` nodes.
    #[inline]
    pub(super) fn below_until(&self, mut tree: Tree, key: u64, enough: u32) -> Sum {
        // A step to the right passes its node's sum, less that of the node which it leads to.
        let (mut sum, mut went_right) = (Sum::default(), false);
        while let Some(node) = tree.map(|id| &self[id]) {
            let goes_right = node.key < key;
            sum = sum - node.sum.only_if(went_right);
            if sum.nodes >= enough {
                break;
            }
            sum = sum + node.sum.only_if(goes_right);
            (tree, went_right) = (node.children[usize::from(goes_right)], goes_right);
        }
        sum
    }

    /// The last node with a key below `key`, and the first of the rest.
    #[inline]
    pub(super) fn around(&self, mut tree: Tree, key: u64) -> [Option<Id>; 2] {
        let mut nearest = [None; 2];
        while let Some(id) = tree {
            let side = usize::from(self[id].key < key);
            nearest[1 - side] = Some(id);
            tree = self[id].children[side];
        }
        nearest
    }

    pub(super) fn first(&self, tree: Tree) -> Option<Id> {
        self.around(tree, 0)[1]
    }

    pub(super) fn last(&self, tree: Tree) -> Option<Id> {
        self.around(tree, u64::MAX)[0]
    }

    /// Visits the nodes in order for as long as `visit` returns `true`, and says whether it did.
    pub(super) fn walk(
        &mut self,
        tree: Tree,
        visit: &mut impl FnMut(Id, &mut Node<T>) -> bool,
    ) -> bool {
        let Some(id) = tree else { return true };
        let [left, right] = self[id].children;
        self.walk(left, visit) && visit(id, &mut self[id]) && self.walk(right, visit)
    }

    pub(super) fn link(&mut self, tree: &mut Tree, id: Id) {
        let own = self[id].own();
        let branch = self.descend(*tree, id, |sum| sum + own);
        let below = self.branch_mut(tree, branch).replace(id);
        let children = self.split(below, id);
        self.with_children(id, children);
    }

    /// The node must be in the tree.
    pub(super) fn unlink(&mut self, tree: &mut Tree, id: Id) {
        let (own, rest) = (self[id].own(), self.merge(self[id].children));
        let branch = self.descend(*tree, id, |sum| sum - own);
        *self.branch_mut(tree, branch) = rest;
    }

    /// Changes the sum of each node that belongs above `id`. Returns the last, and the side of it.
    #[inline]
    fn descend(
        &mut self,
        mut tree: Tree,
        id: Id,
        change: impl Fn(Sum) -> Sum,
    ) -> Option<(Id, usize)> {
        let (key, mut branch) = (self[id].key, None);
        while let Some(top) = tree.filter(|top| height(*top) > height(id)) {
            let node = &mut self[top];
            let side = side_of((node.key, top), (key, id));
            (node.sum, tree, branch) = (change(node.sum), node.children[side], Some((top, side)));
        }
        branch
    }

    fn branch_mut<'a>(
        &'a mut self,
        root: &'a mut Tree,
        branch: Option<(Id, usize)>,
    ) -> &'a mut Tree {
        branch.map_or(root, |(top, side)| &mut self[top].children[side])
    }

    /// The nodes before `id`, and those after it.
    fn split(&mut self, tree: Tree, id: Id) -> [Tree; 2] {
        let Some(top) = tree else { return [None; 2] };
        let side = side_of((self[top].key, top), (self[id].key, id));
        let mut children = self[top].children;
        let mut halves = self.split(children[side], id);
        children[side] = halves[1 - side];
        halves[1 - side] = self.with_children(top, children);
        halves
    }

    fn merge(&mut self, halves: [Tree; 2]) -> Tree {
        let [Some(left), Some(right)] = halves else { return halves[0].or(halves[1]) };
        let (top, side) = if height(left) > height(right) { (left, 1) } else { (right, 0) };
        let (sum, mut inner) = (self[left].sum + self[right].sum, halves);
        inner[1 - side] = self[top].children[side];
        (self[top].children[side], self[top].sum) = (self.merge(inner), sum);
        Some(top)
    }

    fn with_children(&mut self, id: Id, children: [Tree; 2]) -> Tree {
        let below = self.total(children[0]) + self.total(children[1]);
        let node = &mut self[id];
        (node.children, node.sum) = (children, node.own() + below);
        Some(id)
    }
}

/// The child of `top` under which `node` belongs. Each is a key and an id.
#[inline]
fn side_of(top: (u64, Id), node: (u64, Id)) -> usize {
    usize::from(top < node)
}

/// The treap's heap order. Fibonacci hashing spreads any run of ids evenly, which keeps a tree
/// shallower than chance would.
fn height(id: Id) -> u32 {
    id.get().wrapping_mul(0x9e37_79b9)
}

impl Sum {
    /// With no branch, which a descent could not predict.
    fn only_if(self, condition: bool) -> Self {
        core::hint::select_unpredictable(condition, self, Self::default())
    }
}

impl Add for Sum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (nodes, strict) = (self.nodes + other.nodes, self.strict + other.strict);
        Self { tokens: self.tokens + other.tokens, nodes, strict }
    }
}

impl Sub for Sum {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let (nodes, strict) = (self.nodes - other.nodes, self.strict - other.strict);
        Self { tokens: self.tokens - other.tokens, nodes, strict }
    }
}

#[test]
fn a_tree_agrees_with_a_sorted_list() {
    struct Strict(bool);
    impl Value for Strict {
        fn is_strict(&self) -> bool {
            self.0
        }
    }

    let (mut random, mut forest, mut tree) = (fastrand::Rng::with_seed(1), Forest::new(), None);
    let mut list = alloc::vec::Vec::new();
    for _ in 0..2000 {
        let key = random.u64(..100);
        if random.usize(..200) < list.len() {
            let (_, id) = list.remove(random.usize(..list.len()));
            forest.unlink(&mut tree, id);
            forest.remove(id);
        } else {
            let id =
                forest.insert(Node::new(key, random.i64(1..9), Strict(random.bool()))).unwrap();
            forest.link(&mut tree, id);
            list.insert(list.partition_point(|other| *other < (key, id)), (key, id));
        }
        let (below, rest) = list.split_at(list.partition_point(|(other, _)| *other < key));
        let sum = below.iter().fold(Sum::default(), |sum, (_, id)| sum + forest[*id].own());
        assert_eq!(forest.below(tree, key), sum);
        assert_eq!(forest.below_until(tree, key, 32).nodes.min(32), sum.nodes.min(32));
        assert_eq!(forest.around(tree, key), [below.last(), rest.first()].map(|at| Some(at?.1)));
    }
}
