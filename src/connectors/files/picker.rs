//! Picks the wanted fields out of a line of JSON in one pass, and checks the rest as it skips it.
//!
//! `user.zip` is the field of that very name, or else `zip` in the object `user`.

use super::error::in_field;
use super::layout::Fields;
use super::row::Cell;
use super::shape::Shape;
use crate::BoxError;
use jiter::{Jiter, JiterError, Peek};

/// A wanted name in an object.
#[derive(Clone, Default)]
pub(super) struct Node {
    name: String,
    is_nested: bool,
    /// The fields whose value it holds.
    fields: Vec<usize>,
    /// The wanted names in that value.
    inner: Vec<Node>,
}

impl Node {
    /// The names of the outermost object.
    pub fn tree(paths: &[String]) -> Vec<Node> {
        let mut nodes = Vec::new();
        paths.iter().enumerate().for_each(|(field, path)| insert(&mut nodes, path, field, false));
        nodes
    }
}

/// Adds `path` as one name, and also as a path that starts at its first dot.
fn insert(nodes: &mut Vec<Node>, path: &str, field: usize, is_nested: bool) {
    fn named<'n>(nodes: &'n mut Vec<Node>, name: &str, is_nested: bool) -> &'n mut Node {
        let at = nodes.iter().position(|node| node.name == name).unwrap_or_else(|| {
            nodes.push(Node { name: name.to_owned(), is_nested, ..Node::default() });
            nodes.len() - 1
        });
        &mut nodes[at]
    }
    named(nodes, path, is_nested).fields.push(field);
    if let Some((first, rest)) = path.split_once('.') {
        insert(&mut named(nodes, first, is_nested).inner, rest, field, true);
    }
}

pub(super) struct Picker<'a> {
    wanted: &'a Fields,
    found: Found<'a>,
    /// The fields that the line has in another letter case.
    lookalikes: Vec<usize>,
    shape: Shape<'a, Option<&'a Node>>,
    /// Whether all that was found in this line would be found again by its shape.
    is_repeatable: bool,
}

struct Found<'a> {
    cells: Vec<Cell<'a>>,
    /// The fields that the line has as null.
    nulls: Vec<usize>,
}

impl<'a> Found<'a> {
    #[inline(always)]
    fn clear(&mut self) {
        self.cells.fill(Cell::Missing);
        self.nulls.clear();
    }

    #[inline(always)]
    fn note(&mut self, node: &Node, json: &'a str) {
        for &field in &node.fields {
            if let [b'n', ..] = json.as_bytes() {
                self.nulls.push(field);
            } else if !node.is_nested || matches!(self.cells[field], Cell::Missing) {
                self.cells[field] = Cell::Json(json);
            }
        }
    }
}

impl<'a> Picker<'a> {
    pub fn new(wanted: &'a Fields) -> Self {
        let found = Found { cells: vec![Cell::Missing; wanted.names.len()], nulls: Vec::new() };
        Picker { wanted, found, lookalikes: Vec::new(), shape: Shape::new(), is_repeatable: false }
    }

    /// The value of each field of the line that is the first `len` bytes of `text`.
    #[inline]
    pub fn pick(&mut self, text: &'a str, len: usize) -> Result<&[Cell<'a>], BoxError> {
        self.found.clear();
        let fits = self.shape.read(text, len, |node, json| {
            let Some(node) = node else { return true };
            self.found.note(node, json);
            node.inner.is_empty() || !json.starts_with('{')
        });
        if fits.is_none() {
            self.parse(&text[..len])?;
        }
        Ok(&self.found.cells)
    }

    /// Whether the last line had the field, even as null.
    pub fn has(&self, field: usize) -> bool {
        self.found.cells[field] != Cell::Missing || self.found.nulls.contains(&field)
    }

    fn parse(&mut self, line: &'a str) -> Result<(), BoxError> {
        self.found.clear();
        self.lookalikes.clear();
        self.shape.forget();
        self.is_repeatable = true;
        let mut parser = Jiter::new(line.as_bytes());
        let read = self.read_object(&self.wanted.tree, &mut parser, line);
        read.and_then(|()| parser.finish()).map_err(|JiterError { error_type, index }| {
            format!("{error_type} at column {}; each line must be one whole JSON object", index + 1)
        })?;
        // JSON names can differ in case alone, so this may or may not be the field.
        if let Some(&field) = self.lookalikes.iter().find(|field| !self.has(**field)) {
            let cause = "this row has it only in another letter case; spell it one way";
            return Err(in_field(&self.wanted.names[field], cause));
        }
        if self.is_repeatable {
            self.shape.learn_ending(line);
        }
        Ok(())
    }

    fn read_object(
        &mut self,
        nodes: &'a [Node],
        parser: &mut Jiter<'a>,
        line: &'a str,
    ) -> Result<(), JiterError> {
        let mut name = parser.next_object()?;
        while let Some(text) = name {
            let node = self.find(nodes, text.as_bytes());
            let (kind, start) = (parser.peek()?, parser.current_index());
            match node {
                Some(node) if kind == Peek::Object && !node.inner.is_empty() => {
                    self.is_repeatable &= node.fields.is_empty();
                    self.read_object(&node.inner, parser, line)?;
                }
                _ => {
                    parser.known_skip(kind)?;
                    self.shape.learn_value(line, start, parser.current_index(), node);
                }
            }
            node.inspect(|node| self.found.note(node, &line[start..parser.current_index()]));
            name = parser.next_key()?;
        }
        Ok(())
    }

    #[inline]
    fn find(&mut self, nodes: &'a [Node], name: &[u8]) -> Option<&'a Node> {
        for node in nodes.iter().filter(|node| node.name.as_bytes().eq_ignore_ascii_case(name)) {
            if node.name.as_bytes() == name {
                return Some(node);
            }
            self.note_lookalike(node);
        }
        None
    }

    #[cold]
    fn note_lookalike(&mut self, node: &Node) {
        self.lookalikes.extend(&node.fields);
        node.inner.iter().for_each(|inner| self.note_lookalike(inner));
    }
}
