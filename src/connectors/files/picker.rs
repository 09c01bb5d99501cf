//! Picks the wanted fields out of a line of JSON in one pass, and checks the rest as it skips it.
//!
//! `user.zip` is the field of that very name, or else `zip` in the object `user`.

use super::error::in_field;
use super::row::Cell;
use crate::BoxError;
use jiter::{Jiter, JiterError, Peek};

/// A name in an object.
struct Node<'n> {
    name: &'n str,
    /// The fields whose value it holds.
    fields: Vec<usize>,
    /// The wanted names in that value.
    inner: Vec<Node<'n>>,
}

pub(super) struct Picker<'a> {
    names: &'a [String],
    nodes: Vec<Node<'a>>,
    found: Found<'a>,
}

struct Found<'a> {
    cells: Vec<Cell<'a>>,
    /// The fields that the row has in another letter case, and not as they were asked for.
    lookalikes: Vec<usize>,
    /// The fields that the row has as null.
    nulls: Vec<usize>,
}

impl<'a> Picker<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut nodes = Vec::new();
        names.iter().enumerate().for_each(|(field, name)| insert(&mut nodes, name, field));
        let cells = vec![Cell::Missing; names.len()];
        Picker { names, nodes, found: Found { cells, lookalikes: Vec::new(), nulls: Vec::new() } }
    }

    /// The value of each field.
    #[inline]
    pub fn pick(&mut self, line: &'a str) -> Result<&[Cell<'a>], BoxError> {
        let found = &mut self.found;
        found.cells.fill(Cell::Missing);
        found.lookalikes.clear();
        found.nulls.clear();
        let mut parser = Jiter::new(line.as_bytes());
        let read = found.read_object(&self.nodes, &mut parser, line, true);
        read.and_then(|()| parser.finish()).map_err(|JiterError { error_type, index }| {
            format!("{error_type} at column {}; each line must be one whole JSON object", index + 1)
        })?;
        // JSON names can differ in case alone, so this may or may not be the field.
        if let Some(&field) = found.lookalikes.iter().find(|field| !found.has(**field)) {
            let cause = "this row has it only in another letter case; spell it one way";
            return Err(in_field(&self.names[field], cause));
        }
        Ok(&found.cells)
    }

    /// Whether the last line had the field, even as null.
    pub fn has(&self, field: usize) -> bool {
        self.found.has(field)
    }
}

/// Adds `path` as one name, and also as a path that starts at its first dot.
fn insert<'n>(nodes: &mut Vec<Node<'n>>, path: &'n str, field: usize) {
    fn named<'v, 'n>(nodes: &'v mut Vec<Node<'n>>, name: &'n str) -> &'v mut Node<'n> {
        let at = nodes.iter().position(|node| node.name == name).unwrap_or_else(|| {
            nodes.push(Node { name, fields: Vec::new(), inner: Vec::new() });
            nodes.len() - 1
        });
        &mut nodes[at]
    }
    named(nodes, path).fields.push(field);
    if let Some((first, rest)) = path.split_once('.') {
        insert(&mut named(nodes, first).inner, rest, field);
    }
}

impl<'a> Found<'a> {
    fn has(&self, field: usize) -> bool {
        self.cells[field] != Cell::Missing || self.nulls.contains(&field)
    }

    fn read_object(
        &mut self,
        nodes: &[Node<'_>],
        parser: &mut Jiter<'a>,
        line: &'a str,
        is_outermost: bool,
    ) -> Result<(), JiterError> {
        let mut name = parser.next_object_bytes()?;
        while let Some(bytes) = name {
            let node = self.find(nodes, bytes);
            let (kind, start) = (parser.peek()?, parser.current_index());
            match node {
                Some(node) if kind == Peek::Object && !node.inner.is_empty() => {
                    self.read_object(&node.inner, parser, line, false)?;
                }
                // `known_skip` would first set up for nested values.
                _ if kind == Peek::String => drop(parser.known_bytes()?),
                _ => parser.known_skip(kind)?,
            }
            for &field in node.map_or(&[][..], |node| &node.fields) {
                if kind == Peek::Null {
                    self.nulls.push(field);
                } else if is_outermost || self.cells[field] == Cell::Missing {
                    self.cells[field] = Cell::Json(&line[start..parser.current_index()]);
                }
            }
            name = parser.next_key_bytes()?;
        }
        Ok(())
    }

    #[inline]
    fn find<'v, 'n>(&mut self, nodes: &'v [Node<'n>], name: &[u8]) -> Option<&'v Node<'n>> {
        /// The one bit in which an ASCII letter's cases differ.
        const CASE: u8 = 0x20;
        for node in nodes {
            let wanted = node.name.as_bytes();
            if wanted.len() != name.len() {
                continue;
            }
            // Names are too short for a call to `memcmp` to pay.
            match (0..name.len()).fold(0, |differences, at| differences | (wanted[at] ^ name[at])) {
                0 => return Some(node),
                CASE if wanted.eq_ignore_ascii_case(name) => self.note_lookalike(node),
                _ => {}
            }
        }
        None
    }

    #[cold]
    fn note_lookalike(&mut self, node: &Node<'_>) {
        self.lookalikes.extend(&node.fields);
        node.inner.iter().for_each(|inner| self.note_lookalike(inner));
    }
}
